"""Matches the files that `vkops run` is given with a model's inputs."""

import mimetypes
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vkops._cli.run_inputs import image_axes
from vkops._errors import ArgumentError
from vkops._spec import Spec


class Source(NamedTuple):
    path: Path
    member: str | None = None  # of an .npz that holds several inputs


Group = dict[str, Source]  # by input. Those that it lacks are zeros.


def groups(arguments: Sequence[str], inputs: Mapping[str, Spec]) -> list[Group]:
    """The files of each run."""
    named: Group = {}
    paths = []
    for text in arguments:
        if name := _name_in(text, inputs):
            if name in named:
                raise ArgumentError(f"input {name!r} is given twice")
            named[name] = Source(Path(text[len(name) + 1 :]))
        else:
            paths.append(Path(text))
    rest = [name for name in inputs if name not in named]
    takers = [name for name in rest if inputs[name].ndim == 4 and image_axes(inputs[name].shape)]
    if paths and len(rest) > 1 and (archives := _archives(paths, rest)):
        return [named | each for each in archives]
    if paths and (len(rest) == 1 or (len(takers) == 1 and all(map(_is_photo, paths)))):
        return [named | {(takers or rest)[0]: Source(path)} for path in paths]
    if len(paths) != len(rest):
        raise ArgumentError(
            f"the model needs a file for each of its inputs, {list(inputs)}, not {len(arguments)}"
        )
    return [named | dict(zip(rest, map(Source, paths), strict=True))]


def _name_in(text: str, names: Collection[str]) -> str | None:
    """The input that `name=file` names. A file's own name may hold = too."""
    if "=" not in text or Path(text).exists():
        return None
    if found := [name for name in names if text.startswith(f"{name}=")]:
        return max(found, key=len)
    raise ArgumentError(f"{text} is no file, and names none of the inputs, {list(names)}")


def _archives(paths: Sequence[Path], names: Sequence[str]) -> list[Group] | None:
    """A run for each file, if each is an .npz of several arrays: by name, or else in order."""
    found = []
    for path in paths:
        if not (path.is_file() and zipfile.is_zipfile(path)):
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                members = [name.removesuffix(".npy") for name in archive.namelist()]
        except zipfile.BadZipFile:
            return None  # reading it says why
        in_order = [f"arr_{place}" for place in range(len(names))]
        if len(members) < 2:
            return None
        if set(members) != set(in_order) and not set(members) >= set(names):
            raise ArgumentError(f"{path} holds {members[:9]}, but the inputs are {list(names)}")
        chosen = names if set(members) >= set(names) else in_order
        found.append({name: Source(path, x) for name, x in zip(names, chosen, strict=True)})
    return found


def _is_photo(path: Path) -> bool:
    media_type, _ = mimetypes.guess_type(path, strict=False)
    return (media_type or "").startswith("image/")
