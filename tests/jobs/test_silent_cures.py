"""The first fix for a job that went wrong without an error, made in its own files."""

from dataclasses import replace

import pytest
from jobs.test_silent import CARD, SLOW, TRAINS

from gpuwhy.commands.run import diagnose
from gpuwhy.jobs.readings.facts import observe
from gpuwhy.jobs.record.python_state import Frame, ParsedOption, PythonState
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.vitals import CpuWork, LossTrouble, SlowLine, Vitals
from gpuwhy.jobs.settings.edits import edited_text
from gpuwhy.knowledge.catalog import built_in

NAN = LossTrouble(2, 50, 2, examined=True, weights_finite=False, optimizer="Adam", learning_rate=0.001)
SAMPLES = "import numpy as np\nclass Tiles:\n    def __getitem__(self, i):\n"
LOOP = "model = Net()\nfor x, y in loader:\n    loss = criterion(model(x), y)\n"


def last_line(code):
    return Frame("job.py", code.count("\n"), "", code.splitlines()[-1].strip(), True)


def first_rerun(code, others=(), options=(), slow_line=None, output="", **vitals):
    state = PythonState(argv=("job.py",), options={one.flag: one for one in options})
    recording = Recording(["python", "job.py"], 0, cards=[CARD], states=[state], vitals=[Vitals(1, **vitals)])
    recording = replace(recording, files={"job.py": code, **dict(others)}, slow_line=slow_line, output=[(1, output)])
    return diagnose(observe(recording, built_in())).causes[0].repairs[0].rerun


def cured(code, **recorded):
    rerun = first_rerun(code, **recorded)
    return rerun and edited_text(code, rerun.files)


@pytest.mark.parametrize(
    ("operation", "line", "guarded"),
    [
        ("sqrt", "d = (a - b).pow(2).sum(-1).sqrt()", ".sum(-1).clamp(min=1e-12).sqrt()"),
        ("log", "loss = -torch.log(1 - p) / math.log(2)", "torch.log((1 - p).clamp(min=1e-8)) / math.log(2)"),
        ("exp", "p = x.exp() / x.exp().sum(1, keepdim=True)", "p = (x - x.amax(1, keepdim=True)).exp() / (x - x.amax"),
        ("exp", "loss = torch.log(1 + torch.exp(-m))", "loss = torch.nn.functional.softplus(-m)"),
        ("divide", "z = z / z.norm(dim=1)", "z / (z.norm(dim=1) + 1e-8)"),
        ("mask", "s = s.masked_fill(pad, float('-inf'))", "(pad, torch.finfo(s.dtype).min)"),
    ],
)
def test_an_operation_is_guarded_in_its_own_line(operation, line, guarded):
    code = f"import torch\n{line}\n"
    assert guarded in cured(code, loss=replace(NAN, operation=operation, operation_lines=(last_line(code),)))


def test_data_is_cleaned_as_it_is_loaded_and_not_where_a_model_has_the_same_name():
    code = "def forward(x):\n    x = layer(x)\n" + LOOP
    loss = replace(NAN, bad_batch="batch[0]", bad_variable="x", bad_variables=("x",))
    assert cured(code, loss=loss) == code.replace("    loss", "    x = x.nan_to_num(0.0, 0.0, 0.0)\n    loss")


@pytest.mark.parametrize(("flag", "default", "better"), [("--gpu", -1, "0"), ("--ngpu", 0, "1")])
def test_a_number_that_means_no_gpu_is_changed(flag, default, better):
    options = [ParsedOption((flag,), default, default=default)]
    assert first_rerun("", options=options, cpu=(replace(TRAINS, sought_gpu=True),)).command[2:] == [flag, better]


def test_a_variable_that_chooses_the_cpu_is_changed_where_it_is_set():
    code = "use = os.getenv('USE_GPU', '0') == '1'\n"
    assert first_rerun(code, cpu=(TRAINS,)).variables == {"USE_GPU": "1"}
    assert first_rerun(code, {".env": "USE_GPU=False\n"}, cpu=(TRAINS,)).label == ".env:1 USE_GPU=True"


def test_a_model_is_moved_with_its_batches_or_not_at_all():
    work = replace(TRAINS, place=last_line(LOOP), sought_gpu=True)
    assert cured(LOOP, cpu=(work,)).count('.to("cuda")') == 3
    assert cured(LOOP + "head.eval()\n", cpu=(work,)) is None
    assert cured(LOOP + "model.encode(prompt)\n", cpu=(work,)) is None


def test_a_tokenizers_output_goes_with_the_model():
    code = "model = load()\ninputs = tokenizer(text)\nout = model.generate(**inputs)\n"
    assert 'inputs = inputs.to("cuda")\nout' in cured(code, cpu=(replace(TRAINS, place=last_line(code)),))


def test_a_tensor_is_cleaned_where_it_has_become_one():
    code = "def read():\n    data = table.values\ndata, y = read()\nloss.backward()\n"
    loss = replace(NAN, place=last_line(code), bad_variable="data", bad_variables=("data",))
    assert cured(code, loss=loss) == code.replace("loss", "data = data.nan_to_num(0.0, 0.0, 0.0)\nloss")


def test_a_session_is_given_the_cuda_provider():
    code = "session = ort.InferenceSession(path, providers=['CPUExecutionProvider'])\n"
    assert '["CUDAExecutionProvider", ' in cured(code, cpu=(CpuWork("onnxruntime", 9, True, place=last_line(code)),))


@pytest.mark.parametrize(
    ("body", "change"),
    [
        ("with np.load(self.parts[i // 9]) as part:\n            return part['x'][i % 9]", "part = read_once(self."),
        ("return np.load(self.path)[i]", 'np.load(self.path, mmap_mode="c")[i]'),
        ("with open(self.path) as f:\n            rows = json.load(f)", "json.load(f)\n        rows = self.kept_rows"),
        ("noise = self.rng.normal(size=9)", "DataLoader(Tiles(), num_workers=10)"),
        ("return np.load(self.paths[i])", "DataLoader(Tiles(), num_workers=10)"),
    ],
)
def test_a_file_is_kept_only_if_samples_share_it(body, change):
    code = f"{SAMPLES}        {body}\n"
    assert change in cured(code + "DataLoader(Tiles())\n", feed=SLOW, slow_line=SlowLine(last_line(code), 9, 9))


def test_a_trainer_is_given_workers():
    assert cured("TrainingArguments('out')\n", feed=SLOW) == "TrainingArguments('out', dataloader_num_workers=10)\n"


def test_a_rate_is_lowered_in_a_job_that_only_prints_its_loss():
    assert cured("tx = optax.sgd(5.0, 0.9)\n", output="loss nan\n" * 9) == "tx = optax.sgd(0.05, 0.9)\n"


def test_jax_is_given_the_gpu_where_its_config_names_the_cpu():
    code = 'jax.config.update("jax_platform_name", "cpu")\n'
    assert cured(code, cpu=(CpuWork("jax", 9, True, lines=(last_line(code),)),)) == code.replace("cpu", "gpu")
