"""Read one TOML file of a question, check it, and split its logic from its sentences. See docs/questions.md."""

from __future__ import annotations

from pathlib import Path

from gpuwhy.knowledge.rulefile import Compiled, Table, blaming
from gpuwhy.knowledge.toml_files import parse_toml
from gpuwhy.model import LANGUAGES, families
from gpuwhy.model.answers import DONT_KNOW, answer_kind

_KEPT_AS_WRITTEN = ("when", "unless", "told_by", "known", "about_paste")
# What shows that the user has already said it. It only keeps a question back, and weighs nothing.
_OF_A_REMARK = (families.REMARK, families.FOR_ADVICE, families.BACKGROUND)


def compile_question(path: str, rules: Compiled) -> Table:
    """Its sentences, its signals and the kinds of its answers go into `rules`, so that advice can depend on them."""
    name, document = Path(path).stem, parse_toml(path)
    with blaming(path):
        rules.check(name, name, "answer-id")
        rules.check(path, document, "question")
        rules.add_signals(path, document.get("signals", {}), list(_OF_A_REMARK))
        choices = {choice: _choice(name, choice, one, rules) for choice, one in document["choices"].items()}
        if len(choices) < 2 or DONT_KNOW in choices:
            raise ValueError(f'a question needs two choices or more; "{DONT_KNOW}" is added to each')
        if ("likelihoods" in document) == any("opens" in one for one in choices.values()):
            raise ValueError("give either likelihoods, or the causes that the choices open")
        for cause, row in document.get("likelihoods", {}).items():
            if len(row) != len(choices) or sum(row) != 100:
                raise ValueError(f"the likelihoods of {cause} must be one for each choice, and add up to 100")
            for one, percent in zip(choices.values(), row):
                one.setdefault("likelihoods", {})[cause] = percent / 100
        for choice in (*choices, DONT_KNOW):
            rules.signals[answer_kind(name, choice)] = {
                "role": "context",
                "also": [families.ANSWER, families.FOR_ADVICE],
            }
        logic = {part: document[part] for part in _KEPT_AS_WRITTEN if part in document}
        return {**logic, "text": _sentence(f"{name}?", document["text"], rules), "choices": choices}


def _choice(question: str, name: str, written: Table, rules: Compiled) -> Table:
    key = answer_kind(question, name)
    choice: Table = {"text": _sentence(key, written, rules)}
    if "next_check" in written:
        choice["next_check"] = _sentence(key + ":next_check", written["next_check"], rules)
    return {**choice, **{part: written[part] for part in ("opens",) if part in written}}


def _sentence(key: str, translations: Table, rules: Compiled) -> str:
    if rules.add_sentence(key, {language: translations[language] for language in LANGUAGES}).get("blanks"):
        raise ValueError(f"{key} has a blank, which nothing fills")
    return key
