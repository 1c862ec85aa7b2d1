"""A checkpoint's own tokenizer and chat template. The `tokenizers` library does the cutting."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NoReturn, SupportsIndex

from minitransformer.data.tokenizer import checked_ids, labels_of
from minitransformer.errors import InputError, warn
from minitransformer.pretrained.hub import Repository, from_extra
from minitransformer.symbols import Specials

# What `clean_up_tokenization_spaces` closes up
GAPS = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class PretrainedTokenizer:
    """`encode` adds no special tokens, and `decode` leaves them out."""

    def __init__(
        self,
        definition: str,  # the text of tokenizer.json
        size: int,  # the model's V, which may be rounded up
        specials: Sequence[int | None],
        ends: list[int],  # any of these ends a generated text
        template: str | None,
        words: dict[str, str],  # such as bos_token, for the template
        closes_gaps: bool,
    ) -> None:
        self._stored = {name: value for name, value in locals().items() if name != "self"}
        tokenizers = from_extra("tokenizers")
        parts = json.loads(definition) | {"truncation": None, "padding": None}
        first = parts.get("pre_tokenizer") or {}
        if specials[0] is not None and first.get("type") == "Metaspace":  # as for Flan-T5:
            # T5 was trained with no token for a spare space, which some of its files leave in
            splitters = [{"type": "WhitespaceSplit"}, first]
            parts["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": splitters}
        cutter = tokenizers.Tokenizer.from_str(json.dumps(parts))
        self._closes_gaps = closes_gaps and not isinstance(cutter.model, tokenizers.models.BPE)
        self._cutter = cutter.compile() if hasattr(cutter, "compile") else cutter  # from 1.0 on
        self._unknown = self._cutter.token_to_id(words.get("unk_token") or "<unk>")
        self.specials, self.ends, self.template = Specials(*specials), ends, template
        if not all(type(i) is int for i in (size, *ends, self.specials.start or 0)):
            raise ValueError("its special tokens are not ids")
        # Llama's own tokenizer starts each text with a token. GPT-2's does not.
        self.opening = [i for i in self._cutter.encode("").ids[:1] if i == self.specials.start]

    @classmethod
    def of(cls, repository: Repository, size: int, translates: bool) -> "PretrainedTokenizer":
        repository.required("tokenizer.json", "Saving the tokenizer with transformers writes one.")
        options = repository.json("special_tokens_map.json")
        options |= repository.json("tokenizer_config.json")
        ids = repository.json("config.json") | repository.json("generation_config.json")
        template = repository.text("chat_template.jinja") or options.get("chat_template")
        definition = repository.text("tokenizer.json") or ""
        from_extra("tokenizers")
        try:
            if isinstance(template, list):
                template = {x["name"]: x["template"] for x in template}.get("default")
            words = {key: x for key, x in options.items() if key.endswith("_token")}
            words = {key: x["content"] if isinstance(x, dict) else x for key, x in words.items()}
            end = ids.get("eos_token_id", 1 if translates else None)
            ends = end if isinstance(end, list) else [] if end is None else [end]
            pad, start = (0, 0) if translates else (None, ids.get("bos_token_id"))
            specials, gaps = (pad, start, [*ends, None][0]), "clean_up_tokenization_spaces"
            return cls(definition, size, specials, ends, template, words, bool(options.get(gaps)))
        except Exception as error:  # `tokenizers` raises no narrower kind
            raise InputError(f"The tokenizer of {repository.name} is damaged: {error}.") from error

    def __len__(self) -> int:
        return self._stored["size"]

    def encode(self, text: str) -> list[int]:
        """The ids of a text."""
        whole = text.encode(errors="replace").decode()  # half a character has no UTF-8 form
        ids = self._ids(whole)
        if self._unknown in ids:
            plain = whole.replace(self._cutter.id_to_token(self._unknown), "")  # may be spelled out
            if lost := "".join(x for x in dict.fromkeys(plain) if self._unknown in self._ids(x)):
                self._unknown = None  # once is enough
                warn(f"The model has no token for {lost[:9]!r}. It cannot read or write such text.")
        return ids

    def _ids(self, text: str) -> list[int]:
        return self._cutter.encode(text, add_special_tokens=False).ids

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """The text of the ids."""
        text = self._cutter.decode(checked_ids(ids, len(self)), skip_special_tokens=True)
        for gap in GAPS if self._closes_gaps else ():
            text = text.replace(gap, gap.strip())
        return text

    def stream(self, before: Sequence[int], tokens: Iterable[int]) -> Iterator[str]:
        """The text that `tokens` add to those `before` them, in whole characters, up to an end."""
        ids = list(before)  # whether a token starts with a space can depend on these
        text = shown = self.decode(ids)
        for token in tokens:
            if token in self.ends:
                break
            ids.append(token)
            if not (text := self.decode(ids)).endswith("\ufffd"):  # else bytes are still to come
                yield text[len(shown) :]
                shown = text
        yield text[len(shown) :]

    def pieces(self, ids: Iterable[SupportsIndex]) -> list[str]:
        """A label for each id. `▁` shows a space."""
        labels = []
        for i in checked_ids(ids, len(self)):
            token, text = self._cutter.id_to_token(i) or "", self._cutter.decode([i], False)
            labels.append(token if "▁" in token else labels_of([text.encode()])[0])
        return labels

    def conversation(self, messages: Sequence[Mapping[str, str]]) -> str:
        """The text that asks the model for its next reply. The template runs in a sandbox."""
        if not self.template:
            raise InputError("This model has no chat template, so it only continues a text.")
        if not (
            isinstance(messages, list | tuple) and messages and all(map(_is_message, messages))
        ):
            raise InputError(
                'A chat is one string, or a list such as [{"role": "user", "content": "Hello"}], '
                f"not {messages!r:.60}."
            )
        sandbox = from_extra("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = partial(json.dumps, ensure_ascii=False)  # Jinja's is for HTML
        given: dict[str, Any] = {
            "raise_exception": _refuse,
            "strftime_now": datetime.now().strftime,
        }
        given |= {"messages": messages, "add_generation_prompt": True, "tools": None}
        try:
            return sandbox.from_string(self.template).render(self._stored["words"] | given)
        except Exception as error:
            raise InputError(f"The model's chat template failed: {error}") from error

    def to_json(self) -> str:
        """Plain ASCII, so the file reads the same in any locale."""
        return json.dumps(self._stored)

    @classmethod
    def from_json(cls, text: str) -> "PretrainedTokenizer":
        """The inverse of `to_json`."""
        from_extra("tokenizers")
        try:
            return cls(**json.loads(text))
        except Exception:
            raise InputError("The vocabulary is damaged. Restore it from a copy.") from None


def _is_message(x: Any) -> bool:
    return isinstance(x, Mapping) and all(isinstance(x.get(k), str) for k in ("role", "content"))


def _refuse(message: Any) -> NoReturn:
    raise ValueError(message)
