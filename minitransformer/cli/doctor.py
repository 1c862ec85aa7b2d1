"""Check that this machine is ready to train, and say why its GPU is or is not used."""

import argparse

from minitransformer.cli.options import add_device_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_options(parser)


def run(args: argparse.Namespace) -> int:
    from minitransformer.doctor import examine, verdict

    findings = []
    for finding in examine(args.device, args.threads):  # a line at a time: kernels compile slowly
        findings.append(finding)
        print(f"{finding.subject:<31}{'FAULT: ' * finding.is_fault}{finding.text}", flush=True)
    print(verdict(findings))
    return 1 if any(finding.is_fault for finding in findings) else 0
