import os

# PyTorch's idle threads spin, which makes many small operations very slow on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")
