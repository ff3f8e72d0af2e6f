"""A damaged or edited file raises FormatError, or gives a model that is safe to use."""

import io
import json
import pickle
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy
from saved_cases import CASES, fitted, kernel_of, outputs

from kernelcore.io import FormatError, load, save, write_libsvm_model


def saved(name):
    stream = io.BytesIO()
    save(stream, fitted(name))
    return stream.getvalue()


def members_of(name):
    with zipfile.ZipFile(io.BytesIO(saved(name))) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def packed(members, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return io.BytesIO(stream.getvalue())


def as_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def edited(name, field, change, part=None):
    """The file with one array of its state changed; `part` is a sparse matrix's."""
    members = members_of(name)
    node = json.loads(members["model.json"])["estimator"]["state"][field]
    member = (node if part is None else node["csr_matrix"][part])["array"]
    new = change(np.load(io.BytesIO(members[member])))
    return packed({**members, member: new if isinstance(new, bytes) else as_npy(new)})


@pytest.mark.parametrize(
    ("name", "field", "change", "part"),
    [
        ("SVC", "n_support_", lambda a: a + 1, None),
        ("SVC", "n_support_", lambda a: a + np.array([50, -50, 0]), None),
        ("SVC", "dual_coef_", lambda a: a[:, 1:], None),
        ("SVC", "support_vectors_", lambda a: a[:, 1:], None),
        ("SVC", "support_vectors_", np.float32, None),
        ("SVC", "intercept_", lambda a: a * np.nan, None),
        ("SVC", "probB_", lambda a: a[1:], None),
        ("SVC-precomputed", "support_", lambda a: a + 30, None),
        ("SVC-binary-sparse", "support_vectors_", lambda a: a + 1, 2),
        ("SVC-binary-sparse", "support_vectors_", lambda a: a - 1, 2),
        ("SVC-binary-sparse", "support_vectors_", lambda a: np.r_[0, a[2:] + 10**6, 0], 3),
        ("LibsvmSVC", "libsvm_class_order", np.zeros_like, None),
        ("KernelRidge", "dual_coef_", lambda a: a[1:], None),
        ("KernelPCA", "eigenvectors_", lambda a: a[1:], None),
        ("Nystroem-precomputed", "component_indices_", lambda a: a + 30, None),
        ("Nystroem", "normalization_", lambda a: a[1:, 1:], None),
        ("RBFSampler", "random_offset_", lambda a: a[1:], None),
    ],
)
def test_parts_that_do_not_fit_are_refused(name, field, change, part):
    with pytest.raises(FormatError):
        load(edited(name, field, change, part))


def places(node):
    """Every container in a JSON document, with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_random_edits(name):
    rng, members, refused = np.random.default_rng(0), members_of(name), 0
    values = [None, True, -1, 0, 2**62, 10**400, 0.5, "", "precomputed", "linear", [], [[1]], {}]
    changes = [np.ravel, np.transpose, np.flip, np.zeros_like, np.atleast_3d, np.asfortranarray]
    changes += [lambda a: np.atleast_1d(a)[1:], lambda a: np.atleast_1d(a)[..., :0]]
    changes += [lambda a: np.full(a.shape, 2**30), lambda a: a.astype(str)]
    for _ in range(40):
        document, changed = json.loads(members["model.json"]), dict(members)
        if len(members) > 1 and rng.random() < 0.4:
            member = rng.choice(list(members)[1:])
            changed[member] = as_npy(rng.choice(changes)(np.load(io.BytesIO(members[member]))))
        else:
            every = list(places(document))
            node, key = every[rng.integers(len(every))]
            node[key] = values[rng.integers(len(values))]
            if rng.random() < 0.2:
                del node[key]
        try:
            stream = packed({**changed, "model.json": json.dumps(document)})
            estimator = load(stream, kernel=kernel_of(name))
        except ValueError:
            refused += 1
            continue
        # Parameters are checked where they are used, as after set_params.
        with suppress(ValueError, TypeError):
            outputs(name, estimator)
    assert refused


def test_a_cut_or_a_changed_byte_never_changes_the_model():
    contents, rng = saved("SVR"), np.random.default_rng(0)
    expected = outputs("SVR", load(io.BytesIO(contents)))["predict"]
    for place in rng.integers(len(contents), size=400):
        with pytest.raises(FormatError):
            load(io.BytesIO(contents[:place]))
        changed = bytearray(contents)
        changed[place] ^= 1 << rng.integers(8)
        with suppress(FormatError):
            assert (outputs("SVR", load(io.BytesIO(changed)))["predict"] == expected).all()


@pytest.mark.parametrize("descr", ["<f8", "<U0"])
def test_a_huge_claim_allocates_nothing(descr):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": (2**28,)})
    stream = edited("SVR", "intercept_", lambda _: header.getvalue())
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match=r"claims the shape|never saved"):
            load(stream)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_no_pickle_is_ever_opened():
    class Marker:
        def __reduce__(self):
            return open, ("ran", "w")

    with pytest.raises(FormatError, match="never saved"):
        load(edited("SVC", "classes_", lambda _: np.array([Marker()] * 3)))
    with pytest.raises(FormatError, match="is a pickle"):
        load(io.BytesIO(pickle.dumps(Marker())))
    assert not Path("ran").exists()


def test_the_other_byte_order_is_read():
    model = load(edited("SVR", "support_vectors_", lambda a: a.astype(a.dtype.newbyteorder())))
    assert (outputs("SVR", model)["predict"] == outputs("SVR", fitted("SVR"))["predict"]).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "format version 2.* upgrade"),
        ('"SVR"', '"gram"', "no estimator called 'gram'"),
        ('"state": {', '"state": {"predict": 1,', "no field called 'predict'"),
        ('"parameters": {', '"parameters": {"colour": 1,', "colour"),
        ('"kernel_gamma"', '"gamma"', "kernel_gamma is missing"),
        ('"1.npy"', '"0.npy"', "used twice"),
        pytest.param('"not_stored": [', '"not_stored": ' + "[" * 10**5, "damaged", id="deep"),
    ],
)
def test_a_document_from_elsewhere_is_refused(old, new, cause):
    members = members_of("SVR")
    with pytest.raises(FormatError, match=cause):
        load(packed({**members, "model.json": members["model.json"].decode().replace(old, new)}))


def test_other_files_are_named():
    write_libsvm_model("libsvm", fitted("LibsvmSVR"))
    np.savez("arrays.npz", np.ones(2))
    Path("empty").touch()
    for source, cause in [
        ("libsvm", "use read_libsvm_model"),
        ("arrays.npz", "not written by kernelcore.io.save"),
        ("empty", "not written by kernelcore.io.save"),
        (packed(members_of("SVR"), zipfile.ZIP_DEFLATED), "compressed"),
    ]:
        with pytest.raises(FormatError, match=cause):
            load(source)
