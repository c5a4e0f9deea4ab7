"""PyTorch and Triton under `tcnum emulate`. Each test starts a Python of its own."""

import json

import pytest
from emulating import PROGRAMS, emulate_python, nvcc
from helpers import ROOT, is_measured_torch

torch = pytest.importorskip("torch")


def replay(kind, step, *options):
    ran = emulate_python("-m", "python.tests.cuda.replay", kind, str(step), options=options)
    assert ran.status == 0, ran.errors
    return json.loads(ran.output)


def test_tests_that_were_written_for_a_gpu_pass():
    ran = emulate_python("-m", "pytest", "-q", "-p", "no:cacheprovider", PROGRAMS / "torch_program.py")
    assert ran.status == 0, ran.output
    assert "skipped" not in ran.output
    assert {"mm", "normal_", "scaled_dot_product_attention_backward", "ex2.approx.ftz.f32"} <= set(
        ran.report["emulated"]
    )
    assert {"jagged_attention", "jagged_attention_backward"} <= set(ran.report["may_differ"])
    assert {"lstm", "poisson"} <= set(ran.report["may_differ"])
    assert any("Inductor" in each for each in ran.report["assumptions"])


def test_a_finder_of_the_programs_own_hides_no_import():
    """Such as pytest's, which is also the one loader of all the modules that it rewrites."""
    script = """if True:
        import sys
        from importlib.machinery import PathFinder, SourceFileLoader
        class Hook:
            def find_spec(self, name, path, target=None):
                if (spec := PathFinder.find_spec(name, path)) and isinstance(spec.loader, SourceFileLoader):
                    spec.loader = self
                return spec
            def create_module(self, spec): pass
            def exec_module(self, x): SourceFileLoader(x.__name__, x.__file__).exec_module(x)
        sys.meta_path.insert(0, Hook())
        import triton
        print(triton.runtime.driver.active.get_current_target().arch)"""
    assert emulate_python("-c", script).output == "90\n"


def test_random_numbers_are_the_cards():
    assert replay("random", 1) == {"exact": 14}


def test_tritons_kernels_give_the_cards_bits():
    assert list(replay("triton", 8)) == ["exact"]


@pytest.mark.parametrize(
    ("kind", "step", "expected"),
    [
        ("step", 1, {"exact": 1050}),
        ("attention", 3, {"exact": 167}),
        ("convolution", 3, {"exact": 97, "reported": 3}),
        ("network", 4, {"exact": 7}),
    ],
)
def test_calls_and_networks_give_the_cards_bits(kind, step, expected):
    if kind == "network":
        pytest.importorskip("transformers")
    profile = () if kind == "step" else ("--profile", ROOT / f"data/networks/{kind}.profile.json")
    assert replay(kind, step, *profile) == expected


def test_single_operators_give_the_cards_bits_or_a_report():
    groups = "native_(layer|batch)_norm|sparse|embedding_bag|addbmm|normal/|attention|autocast/bfloat16"
    ran = emulate_python("-m", "tools.operators.compare", "data/networks/operators.json.gz", "--only", groups)
    assert ran.status == 0, ran.output
    assert "op_db: exact" in ran.output


def test_each_distribution_gives_the_cards_numbers():
    ran = emulate_python(
        "-m", "tools.operators.compare", "data/training/steps.json.gz", "--only", "random/bfloat16"
    )
    assert (ran.status, ran.output.split()) == (0, ["90", "steps:", "exact"])


def test_the_zoo_gives_the_cards_logits_and_weights():
    pytest.importorskip("transformers")
    cases = "|".join(
        [
            "^(gemma3_text|mixtral|t5|swin|convnext|dinov2|whisper|wav2vec2)/(bfloat16|float32)/forward",
            "^(qwen3_moe|falcon)/.*/generate",
            "^gpt2/bfloat16/compile",
            "^(llama/autocast/train/|convolutional/autocast/train deterministically)",
        ]
    )
    ran = emulate_python("-m", "tools.zoo", "compare", "data/networks/zoo.json", "--only", cases, gpu="H200")
    assert json.loads(ran.output.splitlines()[-1]) == {"exact": 21}, ran.output


def test_the_zoo_gives_an_h100s_too():
    pytest.importorskip("transformers")
    cases = "^(segformer/float32|strided)/"
    ran = emulate_python("-m", "tools.zoo", "compare", "data/networks/zoo-h100.json", "--only", cases)
    assert json.loads(ran.output.splitlines()[-1]) == {"exact": 5}, ran.output


def test_strict_fails_the_command_though_the_script_goes_on():
    script = "import torch\ntry: torch.ones(3, device='cuda').lgamma()\nexcept Exception: print('on')"
    ran = emulate_python("-c", script, options=["--strict"])
    assert (ran.output, ran.status) == ("on\n", 2)
    assert ("lgamma" if is_measured_torch() else "2.11, which was measured") in ran.failures
    assert "lgamma" in emulate_python("-c", script).report["may_differ"]


def test_a_kernel_of_ones_own_takes_pytorchs_memory(tmp_path):
    (tmp_path / "own.cu").write_text(
        """__global__ void kernel(float* x) { x[threadIdx.x] = __fdividef(1, x[threadIdx.x]); }
        extern "C" void invert(float* x, cudaStream_t stream) { kernel<<<1, 64, 0, stream>>>(x); }"""
    )
    options = "-arch=sm_90", "-cudart", "shared", "-shared", "-Xcompiler=-fPIC", "-ftz=true"
    library = nvcc(tmp_path / "own.cu", tmp_path / "own.so", *options)
    script = """if True:
        import ctypes, sys, torch, tcnum
        y = (x := torch.rand(64, device="cuda")).clone()
        addresses = y.data_ptr(), torch.cuda.current_stream().cuda_stream
        ctypes.CDLL(sys.argv[1]).invert(*map(ctypes.c_void_p, addresses))
        print(torch.equal(y, tcnum.sfu.rcp(x)), torch.equal(y, 1 / x))"""
    ran = emulate_python("-c", script, library)
    assert (ran.output, ran.report["emulated"]["kernel"]) == ("True False\n", 1)
