"""Ways to read a sample. The audit searches each reading apart, so that none crowds out another."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import gmpy2
import numpy as np

from hushfit.sim.audit.leaves import as_integers
from hushfit.sim.audit.samples import Field, Sample, Values

Lens = Callable[[Sample], Sample]

MOST_ITEMS = 256  # of a field that is read in a second way
MOST_PIECES = 160  # of a whole sample
MOST_DECRYPTED = 12  # items of a field
SHORTEST_PRIME = 24


def as_seen(sample: Sample) -> Sample:
    return {field: values for field, values in sample.items() if field.source != "computed"}


def with_computed(samples: Sequence[Sample], held: Sequence[int]) -> Iterator[Lens]:
    """Adds what the coalition's code works out, and what its primes would decrypt."""
    first = samples[0]
    seen = {_history(samples, field) for field in as_seen(first)}
    news: set[Field] = set()
    for field in dict.fromkeys(field for sample in samples for field in sample):
        if field.source == "computed":
            history = _history(samples, field)
            if history not in seen and len(set(history)) > 1:
                news.add(field)
            seen.add(history)
    openers = [*_decryptions(samples, held), *_reductions(samples)]

    def lens(sample: Sample) -> Sample:
        kept = {
            field: values
            for field, values in sample.items()
            if field in news or (field.source != "computed" and values.array.size <= MOST_ITEMS)
        }
        for opener in openers:
            kept |= opener(sample)
        return kept

    if news or openers:
        yield lens


def rereadings(samples: Sequence[Sample], moduli: Sequence[int]) -> Iterator[Lens]:
    """Byte strings as big-endian numbers, and cut into pieces of the likely widths."""
    strings = [v.array for v in as_seen(samples[0]).values() if v.array.dtype.kind == "V"]
    strings = [array for array in strings if array.size <= MOST_ITEMS]
    if any(array.itemsize > 1 for array in strings):
        yield _reading(None, big_endian=True)
    fitted = sorted({(m.bit_length() + 7) // 8 for m in moduli if m > 256 and m % 2})[-2:]
    for width in sorted({1, 8, 16, *fitted}):
        cut = [a for a in strings if a.itemsize > width and a.itemsize % width == 0]
        if cut and sum(array.nbytes // width for array in cut) <= MOST_PIECES:
            yield _reading(width, big_endian=False)
            if width > 1:
                yield _reading(width, big_endian=True)


def _reading(width: int | None, big_endian: bool) -> Lens:
    how = f"{'big' if big_endian else 'little'}_endian" + (f"_{8 * width}" if width else "")

    def lens(sample: Sample) -> Sample:
        read: Sample = {}
        for field, values in as_seen(sample).items():
            array = values.array
            if array.size > MOST_ITEMS:
                continue
            if array.dtype.kind == "V":
                size = width if width and array.itemsize % width == 0 else array.itemsize
                pieces = np.frombuffer(array.tobytes(), np.uint8).reshape(-1, size)
                turned = np.ascontiguousarray(pieces[:, ::-1] if big_endian else pieces)
                field = field._replace(name=f"{how}({field.name})")
                values = Values(turned.view(f"V{size}")[:, 0])
            read[field] = values
        return read

    return lens


def held_integers(samples: Sequence[Sample], corrupt: Sequence[str]) -> list[int]:
    """The numbers that the coalition has in every run, such as its keys."""
    held: dict[int, None] = {}
    for field, values in samples[0].items():
        small = values.array.size <= MOST_DECRYPTED and values.array.dtype.kind in "OuiV"
        if small and field.place.party in corrupt and len(set(_history(samples, field))) == 1:
            held |= dict.fromkeys(as_integers(values.array))
    return [each for each in held if each > 1]


def _decryptions(samples: Sequence[Sample], held: Sequence[int]) -> Iterator[Lens]:
    """Two primes that the coalition holds are a Paillier key for whatever fits their square."""
    primes = [each for each in held if each >> SHORTEST_PRIME > 0 and gmpy2.is_prime(each)]
    for p, q in itertools.combinations(primes[:6], 2):
        n, totient = p * q, (p - 1) * (q - 1)
        if gmpy2.gcd(n, totient) == 1:
            for field, order in _fitting(samples, lambda _, n=n: n * n):  # type: ignore[misc]
                yield _paillier(field, order, n, totient)


def _paillier(field: Field, order: bool, n: int, totient: int) -> Lens:
    inverse, root = gmpy2.invert(totient, n), gmpy2.invert(n, totient)

    def opened(sample: Sample) -> Sample:
        ciphertexts = _numbers(sample, field, order)
        powers = gmpy2.powmod_base_list(ciphertexts, totient, n * n)
        parts = {
            "plaintext": [(power - 1) // n * inverse % n for power in powers],
            "randomiser": gmpy2.powmod_base_list(ciphertexts, root, n),
        }
        return {_derived(field, f"{name}({{}})"): _residues(xs, n) for name, xs in parts.items()}

    return opened


def _reductions(samples: Sequence[Sample]) -> Iterator[Lens]:
    """A modulus that is new in each run, such as an honest party's key, still has an algebra."""
    for key, order in itertools.product(as_seen(samples[0]), (False, True)):
        if key.place.kind and samples[0][key].array.size == 1:
            moduli = [_numbers(sample, key, order) for sample in samples]
            if all(n and n[0] % 2 and n[0] >> 63 for n in moduli) and moduli[0] != moduli[1]:
                for power in 1, 2:

                    def bound(
                        sample: Sample, at: tuple[Field, bool, int] = (key, order, power)
                    ) -> int:
                        return int(sum(_numbers(sample, *at[:2])) ** at[2])

                    for field, _ in _fitting(samples, bound, [order]):
                        yield _reduction(field, key, order)


def _reduction(field: Field, key: Field, order: bool) -> Lens:
    def opened(sample: Sample) -> Sample:
        n, numbers = sum(_numbers(sample, key, order)) | 1, _numbers(sample, field, order)
        parts = {
            f"({{}} mod {key.name})": [x % n for x in numbers],
            f"({{}} div {key.name})": [x // n for x in numbers],
            f"[jacobi({{}}, {key.name}) < 0]": [gmpy2.jacobi(x, n) < 0 for x in numbers],
        }
        return {_derived(field, name): _residues(xs, None) for name, xs in parts.items()}

    return opened


def _fitting(
    samples: Sequence[Sample],
    bound: Callable[[Sample], int],
    orders: Sequence[bool] = (False, True),
) -> Iterator[tuple[Field, bool]]:
    """The received fields whose numbers fill the range below a bound, with their byte order."""
    for field, values in as_seen(samples[0]).items():
        if field.source == "seen" and values.array.dtype.kind in "OV":
            for order in orders:
                runs = (
                    (max(_numbers(each, field, order), default=0), bound(each)) for each in samples
                )
                below = list(itertools.takewhile(lambda run: run[0] < run[1], runs))
                if len(below) == len(samples) and any(8 * top > most for top, most in below):
                    yield field, order
                    break


def _numbers(sample: Sample, field: Field, big_endian: bool) -> list[int]:
    values = sample.get(field)
    return as_integers(values.array.flat[:MOST_DECRYPTED], big_endian) if values else []


def _derived(field: Field, name: str) -> Field:
    return Field(field.place, name.replace("{}", field.name, 1), "computed")


def _residues(numbers: Sequence[int], modulus: int | None) -> Values:
    return Values(np.array(list(map(int, numbers)), object), modulus)


def _history(samples: Sequence[Sample], field: Field) -> tuple[object, ...]:
    """Equal for fields that hold the same numbers in each run."""

    def content(values: Values | None) -> object:
        if values is None or values.array.size > MOST_ITEMS or values.array.dtype.kind == "f":
            return values and values.array.tobytes()
        return tuple(as_integers(values.array))

    return tuple(content(sample.get(field)) for sample in samples)
