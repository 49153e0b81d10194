"""The table of methods. A method's module is imported only when it is asked for."""

from importlib import import_module

from clearcube.errors import OptionError
from clearcube.methods.contract import Method

METHODS = {
    "denoise": {"auto": "denoise.auto:AutoDenoiser"},
}


def find_method(job: str, name: str) -> Method:
    if name not in METHODS[job]:
        raise OptionError(f"{job} has no method {name!r}; choose from: {', '.join(METHODS[job])}")
    module, attribute = METHODS[job][name].split(":")
    method: Method = getattr(import_module(f"{__name__}.{module}"), attribute)()
    return method
