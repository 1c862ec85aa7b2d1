"""What a student does, through the installed program. Only .ci/wine runs this file."""

import locale
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.helpers import SMALL_FLAGS, same_weights
from tests.runs.test_interrupts import ENDLESS, saved_step, wait_for_a_step

WORDS = {"一": "one", "two": "二", "五": "fünf", "smile": "☺"}  # GBK has no ☺
TRAIN = ["train", "我的 句子.tsv", "--threads=1", *SMALL_FLAGS]
# Windows sends Ctrl-C to every process of a console, so a third process joins the trainer's.
PRESS_CTRL_C = """
import ctypes, sys
kernel32 = ctypes.windll.kernel32
kernel32.FreeConsole()
assert kernel32.AttachConsole(int(sys.argv[1]))
assert kernel32.SetConsoleCtrlHandler(None, True) and kernel32.GenerateConsoleCtrlEvent(0, 0)
"""


def run(*words, program="minitransformer", given=b""):
    done = subprocess.run(
        [program, *map(str, words)], input=given, capture_output=True, timeout=600
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


@pytest.fixture(autouse=True)
def students_folder(tmp_path, monkeypatch):
    """Away from the checkout, with a file of pairs as Notepad saves it."""
    monkeypatch.chdir(tmp_path)
    lines = [f"{a} {b}\t{WORDS[a]} {WORDS[b]}\r\n" for a in WORDS for b in WORDS]
    Path(TRAIN[1]).write_bytes("".join(lines).encode("utf-8-sig"))


def test_this_is_windows_with_gbk_in_an_awkward_folder():
    assert sys.platform == "win32" and locale.getpreferredencoding(False) == "cp936"
    assert run("-c", "print('中')", program=sys.executable) == "中\r\n".encode("gbk")
    for path in (sys.executable, __file__, tempfile.gettempdir()):
        assert "张 三" in path


def test_train_then_translate_through_a_pipe():
    run(*TRAIN, "--valid", TRAIN[1], "--out", "第一 次", "--steps", 300)
    text, wanted = "一 五\r\nsmile two\r\n", "one fünf\n☺ 二\n".encode()
    assert run("translate", "第一 次", given=text.encode()) == wanted
    assert run("translate", "第一 次", "--encoding=gbk", given=text.encode("gbk")) == wanted


def test_ctrl_c_saves_and_the_run_resumes_as_if_unbroken():
    out = Path("第二 次")
    with subprocess.Popen(
        ["minitransformer", *TRAIN, "--out", out, f"--steps={ENDLESS}"],
        stderr=subprocess.PIPE,
        creationflags=subprocess.CREATE_NO_WINDOW,  # a console of its own
    ) as process:
        try:
            wait_for_a_step(out, lambda: process.poll() is None)
            run("-c", PRESS_CTRL_C, process.pid, program=sys.executable)
            said = process.communicate(timeout=120)[1].decode()
        finally:
            process.kill()
    step = saved_step(out)
    assert process.returncode == 130 and f"Saved at step {step:,} " in said, said
    assert f'--resume "{out}"' in said
    run("train", "--resume", out, "--threads=1", "--stop-after", 2)
    run(*TRAIN, "--out", "unbroken", "--steps", ENDLESS, "--stop-after", step + 2)
    assert saved_step(out) == step + 2 and same_weights(out, "unbroken")


def test_the_handout_has_every_lesson_and_a_wheel_that_installs():
    run("lessons", "我的 班", "--handout")
    lessons = Path(__file__).parents[1] / "lessons"
    assert {x.name for x in Path("我的 班").glob("*.ipynb")} == {
        x.name for x in lessons.glob("*.ipynb")
    }
    [wheel] = Path("我的 班").glob("*.whl")
    run("-m", "pip", "install", "--no-index", "--no-deps", "-t", ".", wheel, program=sys.executable)
    where = run("-c", "import minitransformer as m; print(m.__file__)", program=sys.executable)
    assert Path(where.decode("gbk").strip()).samefile("minitransformer/__init__.py")


def test_a_lesson_runs_in_a_real_kernel():
    said = run("-m", "minitransformer.course", "run", 5, program=sys.executable)
    assert b"every claim holds" in said and b"standard error" not in said
