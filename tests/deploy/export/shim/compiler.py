"""Turns an Expert Advisor's MQL5 into a shared library, by way of C++."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

# Events are 0 OnInit, 1 OnTick, 2 OnDeinit. An index out of range ends an event, as in MQL5.
_ENTRY = """
extern "C" int run_event(int event) {
    try {
        if (event == 0) { RESOURCES INPUTS return OnInit(); }
        event == 1 ? OnTick() : OnDeinit(0);
        return 0;
    } catch (const std::exception &error) {
        return ask("crash", error.what()), -1;
    }
}
extern "C" long model_time(long stamp) { return ModelTime(stamp); }
"""
_RESOURCE = re.compile(r'^#resource (".*") as (\w+) (\w+)\[\]$', re.M)
_INPUT = re.compile(r"^input (\w+) (\w+) =", re.M)


def as_cpp(source):
    resources = [f"fill_resource({name}, {file});" for file, _, name in _RESOURCE.findall(source)]
    inputs = [
        f'if (ask("has_input", "{name}")) {name}_ = '
        + (f'(ask("input", "{name}"), terminal_text);' if kind == "string" else "")
        + (f'({kind})ask("input", "{name}");' if kind != "string" else "")
        for kind, name in _INPUT.findall(source)
    ]
    code = re.sub(r"^#property .*$", "", source, flags=re.M)
    code = _RESOURCE.sub(r"\2 \3[];", code)
    # The advisor sees an input as a constant; only the entry point can set it.
    code = _INPUT.sub(r"extern \1 \2_; const \1 &\2 = \2_; \1 \2_ =", code)
    code = re.sub(r"\b(\w+) (&?\w+)\[\]", r"Array<\1> \2", code)
    code = re.sub(r"\\(\\|x(?=[0-9A-F]{4}))", lambda m: r"\u" if m[1] == "x" else m[0], code)
    entry = _ENTRY.replace("RESOURCES", "".join(resources)).replace("INPUTS", "".join(inputs))
    return '#include "mql5.hpp"\n' + code + entry


def compile_advisor(mq5, library):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    flags = ["-std=c++17", "-shared", "-fPIC", "-Wall", "-Wshadow", "-Werror", "-fno-gnu-unique"]
    done = subprocess.run(
        ["g++", *flags, "-I", Path(__file__).parent, "-x", "c++", "-", "-o", library],
        input=as_cpp(Path(mq5).read_text(encoding="ascii")),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return library
