import re

import pytest
from compat.random_stacks import ADD_ONS, add_on_question, after, random_question

from gpuwhy.api.stack import resolve_stack
from gpuwhy.model import LANGUAGES, Fact

WORKS, UNKNOWN = "works", "unknown"
GPU, DRIVER, CPU = "install.unsupported-gpu", "driver.too-old", "install.cpu-build"
MISMATCH, ABSENT = "install.package-mismatch", "install.no-such-build"
MISSING, CONFLICT = "install.missing-library", "install.library-conflict"


def ask(requirements, computer="", **more):
    """`computer` reads like "gpu=T4 driver=470.82"."""
    settings = {"gpu": "RTX 3070", **dict(word.split("=") for word in computer.split()), **more}
    return resolve_stack([requirements], **settings)


@pytest.mark.parametrize(
    ("requirements", "computer", "expected"),
    [
        # A cubin runs on later minors of its major, and on nothing else.
        ("torch==1.7.1+cu110", "gpu=RTX4070", WORKS),
        ("torch==1.12.1", "gpu=T4", WORKS),
        ("torch==1.12.1", "gpu=A100", GPU),
        ("torch==1.1.0", "gpu=RTX2070", GPU),
        ("torch==1.3.0", "gpu=K40", WORKS),
        ("torch==1.3.1", "gpu=K40", GPU),
        ("torch==2.2.0+cu118", "gpu=K80", WORKS),
        ("torch==2.2.0", "gpu=K80", GPU),
        # One tag changes its code between releases, and between systems.
        ("torch==2.7.1+cu128", "gpu=GTX1060 system=windows", WORKS),
        ("torch==2.7.1+cu128", "gpu=GTX1060", GPU),
        ("torch==2.10.0+cu128", "gpu=V100", WORKS),
        ("torch==2.11.0+cu128", "gpu=V100", GPU),
        ("torch==2.9.1+cu126", "gpu=RTX5060", GPU),
        # Any driver of a major will do; before CUDA 11, each minor had its own.
        ("torch==2.8.0", "driver=525.60.13", WORKS),
        ("torch==2.8.0+cu128", "driver=527.56 system=wsl", DRIVER),
        ("torch==2.11.0", "driver=575.57", DRIVER),
        ("torch==1.8.1+cu102", "gpu=GTX1080 driver=430.50", DRIVER),
        ("torch==2.8.0", "gpu=RTX5070 driver=550.54", DRIVER),
        ("torch==2.0.1", "gpu=K80 driver=535.54", "driver.not-working"),
        ("torch==2.5.1", "system=windows", CPU),
        ("torch==2.5.1 -i https://download.pytorch.org/whl/cu121", "system=windows", WORKS),
        ("torch==2.5.1+cpu", "", CPU),
        ("torch==2.3.1+cu124", "", ABSENT),
        ("torch==1.12.1+cu102", "gpu=T4 system=windows", ABSENT),
        ("torch==1.10.1+cu111", "", WORKS),
        ("torch==2.5.1", "python=3.13", WORKS),
        ("torch==2.5.1+cu124", "python=3.13 system=windows", ABSENT),
        ("torch==2.5.1 numpy==2.1.3", "python=3.9", ABSENT),
        ("torch==2.4.1 torchaudio==2.4.0", "", MISMATCH),
        ("torch==2.4.1+cu124 torchvision==0.19.1+cu121", "", MISMATCH),
        ("torch==2.4.1+cu118 torchvision==0.19.1", "", MISMATCH),
        ("torch==2.4.1+cu121 torchvision==0.19.1", "system=windows", MISMATCH),
        ("torch==1.13.1+cu116 torchvision==0.14.1+cu116 torchaudio==0.13.1", "system=windows", WORKS),
        ("torch==2.4.1 torchaudio==2.11.0", "", MISMATCH),
        ("torch==2.13.0 torchaudio==2.11.0", "", WORKS),
        ("torch==2.2.2 numpy", "python=3.11", MISMATCH),
        ("torch==2.2.2 numpy", "python=3.8", WORKS),
        ("torch==2.3.1 numpy==2.0.0", "", WORKS),
        ("tensorflow==2.3.0", "gpu=T4 cuda=10.2 cudnn=7.6", MISSING),
        ("tensorflow==2.3.0", "cuda=10.1 cudnn=7.6", GPU),
        ("tensorflow==2.4.1", "cuda=11.2 cudnn=8.1", MISSING),
        ("tensorflow==2.12.0", "cuda=11.2 cudnn=8.9", WORKS),
        ("tensorflow==2.12.0", "cuda=11.8 cudnn=8.5", CONFLICT),
        ("tensorflow==2.17.0", "cuda=12.3 cudnn=9.1", MISSING),
        ("tensorflow==2.17.0", "gpu=GTX970 cuda=12.3 cudnn=8.9", GPU),
        ("tensorflow==2.18.0", "", MISSING),
        ("tensorflow[and-cuda]==2.18.0", "cuda=11.2", WORKS),
        ("tensorflow[and-cuda]==2.18.0", "system=windows", CPU),
        ("tensorflow==2.0.0", "gpu=T4 cuda=10.0 cudnn=7.6", CPU),
        ("tensorflow-gpu==2.0.0", "gpu=T4 cuda=10.0 cudnn=7.6", WORKS),
        ("tensorflow-gpu==2.12.0", "", ABSENT),
        ("tensorflow-gpu==2.13.0", "cuda=11.8 cudnn=8.6", ABSENT),
        ("tensorflow-gpu", "python=3.10 cuda=11.2 cudnn=8.1", ABSENT),
        ("tensorflow-gpu<2.11", "python=3.10 cuda=11.2 cudnn=8.1", WORKS),
        ("cupy-cuda102==13.0.0", "gpu=T4 cuda=10.2", ABSENT),
        ("torch==2.10.0+cu129", "", WORKS),
        ("torch==1.7.1 -i https://download.pytorch.org/whl/cu102", "gpu=T4", WORKS),
        ("jax[cuda11_pip]==0.4.20 nvidia-cudnn-cu11<9", "driver=520.61", WORKS),
        ("jax[cuda11_local]==0.4.25", "cuda=12.2 cudnn=8.9", MISSING),
        ("jax[cuda12_pip]==0.4.23", "", MISSING),
        ("jax[cuda12_pip]==0.4.23 nvidia-cudnn-cu12<9", "", WORKS),
        ("jax==0.4.10 jaxlib==0.4.25+cuda12.cudnn89", "cuda=12.2 cudnn=8.9", MISMATCH),
        ("tensorflow==2.13.0 numpy==1.26.4", "cuda=11.8 cudnn=8.6", MISMATCH),
        ("jax==0.4.35", "cuda=12.4 cudnn=9.1", CPU),
        ("jax[cuda12]==0.4.35", "", WORKS),
        ("jax[cuda12]==0.4.35", "system=windows", CPU),
        ("jax[cuda12-local]==0.6.2", "cuda=12.4 cudnn=9.1", CONFLICT),
        ("jax[cuda13]==0.8.0", "gpu=V100", GPU),
        ("jax[cuda12]==0.4.23 jaxlib==0.4.28", "", MISMATCH),
        ("jax==0.4.35 jaxlib==0.4.35 jax-cuda12-plugin==0.4.30", "cuda=12.4 cudnn=9.1", MISMATCH),
        ("onnxruntime-gpu==1.17.1", "cuda=12.2 cudnn=8.9", MISSING),
        ("onnxruntime-gpu==1.19.2", "cuda=12.2 cudnn=8.9", MISSING),
        ("onnxruntime-gpu==1.19.2 torch==2.4.1", "", WORKS),
        ("onnxruntime-gpu==1.19.2 torch==2.3.1", "", MISSING),
        ("onnxruntime-gpu==1.28.0", "cuda=12.8 cudnn=9.8", MISSING),
        ("cupy-cuda11x==12.3.0", "cuda=11.1", MISSING),
        ("cupy-cuda102==10.6.0", "gpu=T4 cuda=10.2", WORKS),
        ("cupy-cuda12x==13.0.0 numpy==2.0.0", "cuda=12.1", MISMATCH),
        ("tensorrt==10.4.0", "gpu=V100", WORKS),
        ("tensorrt==10.5.0", "gpu=V100", GPU),
        ("matlab==R2021a", "gpu=RTX4090", WORKS),
        ("matlab==R2024a", "gpu=K80", GPU),
        ("matlab==R2024a", "driver=516.94 system=windows", DRIVER),
        # Never a guess.
        ("torch==9.0.0", "", UNKNOWN),
        ("torch>=9", "", UNKNOWN),
        ("tensorflow==9.0.0", "system=windows", UNKNOWN),
        ("jax==9.0.0", "", UNKNOWN),
        ("matlab==R2039a", "", UNKNOWN),
        ("torch==2.5.1+rocm6.2", "", UNKNOWN),
        ("torch==1.8.2+cu111", "", UNKNOWN),
        ("torch==2.5.1", "gpu=RTX9090", UNKNOWN),
        ("torch==2.5.1", "gpu=19.0", UNKNOWN),
        ("torch==2.5.1", "gpu=GH200", UNKNOWN),
        ("tensorflow[and-cuda]==2.19.0", "gpu=RTX5090", UNKNOWN),
        ("torch==2.0.1+cu118", "gpu=GH200", UNKNOWN),
        ("jax[cuda11_pip]==0.4.30", "", UNKNOWN),
        ("pandas", "", UNKNOWN),
    ],
)
def test_the_verdict(requirements, computer, expected):
    report = ask(requirements, computer)

    verdict = {True: WORKS, None: UNKNOWN}.get(report.details["works"]) or report.findings[0].cause
    assert verdict == expected


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("question", [random_question, add_on_question])
def test_every_plan_works_once_its_steps_are_done(question, seed):
    requirements, computer = question(seed)
    details = resolve_stack(requirements, **computer).details

    assert details["plans"] or details["works"] is not True
    for plan in (plan for plan in details["plans"] if plan["requirements"]):
        named = {re.split(r"[\[<=]", word)[0] for word in requirements} & {*ADD_ONS, "torchvision", "numpy"}
        assert all(name.replace("-windows", "") in " ".join(plan["requirements"]) for name in named), plan
        # An option that switches CUDA on is in the command, and no requirement.
        options = [word for word in plan["install_command"].split() if word.startswith("--config-settings")]
        again = resolve_stack([" ".join([*plan["requirements"], *options])], **after(plan, computer))
        assert again.details["works"] is True, plan


def plans(*arguments, **more):
    return [(" ".join(plan["requirements"]), plan["first"]) for plan in ask(*arguments, **more).details["plans"]]


def test_a_build_that_never_existed_gets_a_working_set_for_each_version_named():
    found = plans("torch==1.7.1+cu111 torchvision==0.10.0+cu111 torchaudio===0.9.0", "system=windows python=3.8")

    assert found == [
        ("torch==1.7.1+cu110 torchvision==0.8.2+cu110 torchaudio==0.7.2", {}),
        ("torch==1.9.0+cu111 torchvision==0.10.0+cu111 torchaudio==0.9.0", {}),
    ]


def test_another_build_of_the_same_version_comes_before_a_new_driver():
    assert plans("torch==2.4.1", "driver=470.82") == [("torch==2.4.1+cu118", {})]


def test_weighs_card_driver_and_python_together():
    assert plans("torch==2.8.0", "gpu=GTX1070 driver=470.82 python=3.8")[0] == ("torch==2.4.1+cu118", {})


def test_never_asks_for_a_driver_that_the_card_cannot_have():
    assert [first for _, first in plans("tensorrt==10.4.0", "gpu=K80 driver=470.82 python=3.10")] == [{}]


def test_tensorflow_on_windows_can_go_back_or_move_to_wsl():
    found = plans("tensorflow==2.18.0", "system=windows python=3.10")

    assert found == [
        ("tensorflow==2.10.1 numpy<2", {"cuda": "11.2", "cudnn": "8.1"}),
        ("tensorflow[and-cuda]==2.18.0", {"wsl": "2"}),
    ]


def test_a_plan_covers_every_framework_and_keeps_a_numpy_pin_that_fits():
    found = plans("torch==2.5.1 onnxruntime-gpu==1.20.0 numpy==1.26.4", "system=windows python=3.11")

    assert found[0] == ("torch==2.5.1+cu124 onnxruntime-gpu==1.20.0 numpy==1.26.4", {})


@pytest.mark.parametrize(
    ("system", "installer", "command"),
    [
        ("linux", "pip", "python -m pip install torch==2.1.2+cu118 'numpy<2' --extra-index-url {}"),
        ("windows", "pip", 'python -m pip install torch==2.1.2+cu118 "numpy<2" --extra-index-url {}'),
        (
            "linux",
            "uv",
            "uv pip install torch==2.1.2+cu118 'numpy<2' --extra-index-url {} --index-strategy unsafe-best-match",
        ),
        ("windows", "conda", 'conda install pytorch==2.1.2 "numpy<2" pytorch-cuda=11.8 -c pytorch -c nvidia'),
    ],
)
def test_the_line_suits_the_installer_and_the_shell(system, installer, command):
    plan = ask("torch==2.1.2+cu118", system=system, installer=installer).details["plans"][0]

    assert plan["install_command"] == command.format("https://download.pytorch.org/whl/cu118")


def test_says_that_the_systems_cuda_does_not_matter():
    report = ask("torch==2.5.1", "cuda=10.1 driver=550.120")

    assert any("CUDA 10.1 does not matter" in note for note in report.notes)
    assert "neither CUDA nor cuDNN" in dict(report.sections[0].rows)["Libraries"]


def test_judges_what_is_installed_when_nothing_is_named_and_lets_flags_override_the_machine():
    machine = [
        Fact("env.gpu", {"name": "NVIDIA L4", "capability": "8.9"}),
        Fact("env.driver", {"version": "470.82"}),
        Fact("env.package", {"name": "torch", "version": "2.5.1+cu124"}),
    ]

    assert resolve_stack([], machine=machine).findings[0].cause == DRIVER
    assert resolve_stack([], machine=machine, driver="550.120").details["works"] is True
    assert resolve_stack(["torch==2.5.1+cu118"], machine=machine, driver="520.61").details["works"] is True


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_the_language_changes_the_words_and_not_the_commands(language):
    english, other = (ask("tensorflow==2.13.0", "system=windows python=3.12", language=one) for one in ("en", language))

    assert [fix.command for fix in other.findings[-1].fixes] == [fix.command for fix in english.findings[-1].fixes]
    assert not any(fix.text.isascii() for fix in other.findings[-1].fixes)


def test_a_tagged_torch_gets_the_companion_that_was_built_with_it():
    report = ask("torch==2.11.0 torchaudio", "system=windows driver=581.29 python=3.11")

    assert [plan["requirements"] for plan in report.details["plans"]] == [
        ["torch==2.11.0+cu130", "torchaudio==2.11.0+cu130"]
    ]


def test_finds_a_plan_when_only_the_second_framework_needs_wsl():
    plan = ask("torch tensorflow==2.19.0", "system=windows python=3.12").details["plans"][0]

    assert plan["first"] == {"wsl": "2"}
    assert "tensorflow[and-cuda]==2.19.0" in plan["requirements"]


def test_a_stack_that_works_is_never_given_a_line_that_installs_another():
    assert ask("jax[cuda11_pip]==0.4.20 nvidia-cudnn-cu11<9", "driver=520.61").details == {"works": True, "plans": []}


def test_a_wheel_that_does_not_exist_is_not_also_called_a_cpu_build():
    assert [finding.cause for finding in ask("torch==1.4.0", "gpu=T4 system=windows").findings] == [ABSENT]


def test_beside_a_fault_only_what_passed_is_called_fine():
    fine = ask("torch==2.1.2", "driver=470.82").sections[0]

    assert [topic for topic, _ in fine.rows] == ["GPU", "Libraries"]


def test_a_withdrawn_package_gives_way_to_its_heir_and_nothing_contradicts_the_plan():
    report = ask("tensorflow-gpu", "system=windows python=3.10")
    plan = report.details["plans"][0]

    assert (plan["requirements"][0], plan["first"]) == ("tensorflow==2.10.1", {"cuda": "11.2", "cudnn": "8.1"})
    assert report.findings[0].wont_help == ()


@pytest.mark.parametrize("packages", ["torch==2.4.1", "torch==2.4.1 torchvision==0.15.2"])
def test_a_driver_is_not_called_useless_above_a_plan_that_updates_it(packages):
    report = ask(packages, "gpu=5070 driver=472.12 system=linux python=3.11")

    useless = [text for one in report.findings if one.cause != "driver.too-old" for text in one.wont_help]
    assert "driver" in report.details["plans"][0]["first"]
    assert useless == []


@pytest.mark.parametrize(
    ("packages", "computer", "driver", "said"),
    [
        ("torch==2.8.0+cu128", "gpu=5070 driver=560.94", "570", "Update the NVIDIA driver to 570 or later."),
        ("torch==2.8.0+cu128", "gpu=5070 driver=472.12", "570", "Update the NVIDIA driver to 570 or later."),
        ("torch==2.4.1+cu121", "gpu=GTX1060 driver=591.44", "580", "Go back to an NVIDIA driver of the 580 series."),
    ],
)
def test_a_plan_also_asks_for_a_driver_that_knows_the_card(packages, computer, driver, said):
    plan = ask(packages, computer).details["plans"][0]

    assert plan["first"] == {"driver": driver}
    assert plan["text"].startswith(said)
