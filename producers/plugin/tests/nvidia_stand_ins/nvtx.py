"""For tests only: NVIDIA's nvtx package, which tells the stand-in for nsys."""

import fake_cuda


def push_range(text):
    fake_cuda.tell_nsys("push", text)


def pop_range():
    fake_cuda.tell_nsys("pop", "")
