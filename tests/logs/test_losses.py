"""A loss that a log shows to have become NaN and stayed so, as each trainer prints it."""

import pytest

from gpuwhy.knowledge.catalog import built_in
from gpuwhy.present.wording import Writer
from gpuwhy.reason import complete, rank
from gpuwhy.sources.logs.losses import lasting_nan
from gpuwhy.sources.logs.reader import read_text

BAR = "\rEpoch 0:  {n}%|#  | {n}/99 [00:{n:02}<01:00,  9.10it/s, v_num=0, train_loss={loss}]"
LINES = {
    "dictionary": "{{'step': {n}, 'loss': {loss}, 'grad_norm': {loss}}}\n",
    "plain": "step {n} loss {loss} lr 0.001\n",
    "tensor": "Epoch [{n}/99], Loss: tensor({loss}, device='cuda:0')\r\n",
    "keras": "{n}/99 [====] - 1s 2ms/step - loss: {loss} - accuracy: 0.0987 - val_loss: 2.30\n",
    "terms": "iter {n} | box_loss={loss} | cls_loss={loss} | loss_scale=1024\n",
    "coloured": "\x1b[32mtrain/loss\x1b[0m: {loss} step={n}\n",
    "bar": BAR,
}


def log(line, *losses):
    return "".join(line.format(n=n, loss=loss) for n, loss in enumerate(losses))


def answer(text):
    causes = rank(complete(read_text(text, "train.log", built_in()), built_in())).causes
    return causes[0].rule if causes else None


@pytest.mark.parametrize("bad", ["nan", "NaN", "inf", "-inf"])
@pytest.mark.parametrize("name", LINES)
def test_the_first_bad_line_is_found(name, bad):
    found = lasting_nan([(1, log(LINES[name], 2.3, 1.9, *[bad] * 40) + "\nTraining completed.\n")])
    assert (found.line, bad in found.text) == (1 if name == "bar" else 3, True)


@pytest.mark.parametrize("name", LINES)
@pytest.mark.parametrize("losses", [(2.3, *["nan"] * 40, 1.9), (2.3, 1.9, "nan")], ids=["recovers", "only-once"])
def test_a_nan_that_does_not_last_is_passed_over(name, losses):
    assert lasting_nan([(1, log(LINES[name], *losses))]) is None


@pytest.mark.parametrize(
    "line",
    [
        "{{'loss': 1.93, 'grad_norm': nan, 'epoch': 0.{n}}}\n",
        "{{'loss': 0.0, 'grad_norm': 0.0, 'reward': nan}}\n",
        "epoch {n} loss 0.41 mask_loss nan\n",
        "epoch {n} val_loss: nan, best loss: inf\n",
        "step {n}: loss info written, loss inference done\n",
        "Gradient overflow. Skipping step {n}, loss scaler 0 reducing loss scale to inf\n",
    ],
)
def test_other_things_that_are_not_finite_are_no_loss(line):
    assert lasting_nan([(1, log(line, *range(9)))]) is None


@pytest.mark.parametrize("zero", ["0.0, 'grad_norm': nan", "'0', 'grad_norm': 'nan'"])
def test_trainer_prints_such_a_loss_as_zero(zero):
    text = log("{{'loss': {loss}, 'epoch': 0.{n}}}\n", 2.31, zero, zero, zero)
    assert answer(text + "{'train_runtime': 9.1, 'train_loss': 0.58}\n") == "code.bad-values/lasting-nan"


@pytest.mark.parametrize(("last", "is_rate_first"), [(1.9, False), (4e11, True)])
def test_the_learning_rate_comes_first_after_a_steep_rise(last, is_rate_first):
    facts = read_text(log(LINES["plain"], 2.3, 2.1, last, *["nan"] * 3), "train.log", built_in())
    first = Writer("en", built_in()).present(rank(complete(facts, built_in()))).findings[0].fixes[0]
    assert ("learning rate" in first.text) == is_rate_first


@pytest.mark.parametrize(("times", "rule"), [(1, None), (4, "code.bad-values/nan-loss")])
def test_one_bad_batch_is_no_fault_but_one_that_keeps_coming_is(times, rule):
    assert answer(log("step {n} loss: {loss}\n", *[2.3, "nan", *[1.9] * 12] * times)) == rule
