"""Commercial ladders by name.

Sizes and masses agree with public transcriptions of the makers' sheets. Prestained proteins have
the apparent sizes that the makers give for Tris-glycine gels.
"""

from dataclasses import dataclass

# No protein standard is larger, in kDa.
LARGEST_PROTEIN = 470


@dataclass(frozen=True)
class Ladder:
    """The rungs of a size standard.

    Attributes:
        sizes: Largest first. Two fragments that always run as one band are one rung.
        unit: "bp", "nt" or "kDa"; empty if it is not known.
        masses: The ng in each rung at the reference load, if known.
        load: That load in ng; by default the sum of the masses.
        anomalous: Rungs that help to recognise the ladder but run too oddly to size by.
    """

    name: str
    sizes: tuple[float, ...]
    unit: str = ""
    masses: tuple[float, ...] | None = None
    load: float | None = None
    anomalous: tuple[float, ...] = ()

    @property
    def may_be_protein(self) -> bool:
        """Whether the sizes are in kDa, or could be."""
        return self.unit == "kDa" or (not self.unit and self.sizes[0] < LARGEST_PROTEIN)

    def masses_at(self, load: float | None) -> tuple[float, ...]:
        """The ng in each rung when `load` ng are loaded, or the reference load; () if unknown."""
        masses = self.masses or ()
        return tuple(mass * (load / (self.load or sum(masses)) if load else 1) for mass in masses)


def _dna(name: str, load: float, masses: dict[int, int]) -> Ladder:
    return Ladder(name, tuple(masses), "bp", tuple(masses.values()), load)


def _genescan(name: str, *sizes: int, anomalous: tuple[float, ...] = ()) -> Ladder:
    return Ladder(name, tuple(sorted(sizes, reverse=True)), "nt", anomalous=anomalous)


# fmt: off
_LADDERS = (
    _dna("neb-1kb", 500, {
        10002: 42, 8001: 42, 6001: 50, 5001: 42, 4001: 33, 3001: 125, 2000: 48, 1500: 36,
        1000: 42, 500: 42}),
    _dna("neb-1kb-plus", 1000, {
        10002: 40, 8001: 40, 6001: 48, 5001: 40, 4001: 32, 3001: 120, 2017: 40, 1517: 57,
        1200: 45, 1000: 122, 900: 34, 800: 31, 700: 27, 600: 23, 500: 124, 400: 49, 300: 37,
        200: 32, 100: 61}),
    _dna("neb-100bp", 500, {
        1517: 45, 1200: 35, 1000: 95, 900: 27, 800: 24, 700: 21, 600: 18, 500: 97, 400: 38,
        300: 29, 200: 25, 100: 48}),
    _dna("neb-50bp", 1000, {
        1350: 103, 916: 70, 766: 58, 700: 54, 650: 50, 600: 46, 550: 42, 500: 76, 450: 34,
        400: 31, 350: 27, 300: 46, 250: 57, 200: 107, 150: 46, 100: 69, 50: 84}),
    # No masses: unless it is heated, the 4361 fragment sticks to the largest.
    Ladder("lambda-hindiii", (23130, 9416, 6557, 4361, 2322, 2027, 564, 125), "bp"),
    _dna("generuler-1kb", 500, {
        10000: 30, 8000: 30, 6000: 70, 5000: 30, 4000: 30, 3500: 30, 3000: 70, 2500: 25,
        2000: 25, 1500: 25, 1000: 60, 750: 25, 500: 25, 250: 25}),
    _dna("generuler-1kb-plus", 500, {
        20000: 20, 10000: 20, 7000: 20, 5000: 75, 4000: 20, 3000: 20, 2000: 20, 1500: 80,
        1000: 25, 700: 25, 500: 75, 400: 25, 300: 25, 200: 25, 75: 25}),
    _dna("generuler-100bp", 500, {
        1000: 45, 900: 45, 800: 45, 700: 45, 600: 45, 500: 115, 400: 40, 300: 40, 200: 40,
        100: 40}),
    _dna("generuler-100bp-plus", 500, {
        3000: 28, 2000: 28, 1500: 28, 1200: 28, 1000: 80, 900: 27, 800: 27, 700: 27, 600: 27,
        500: 80, 400: 30, 300: 30, 200: 30, 100: 30}),
    _dna("generuler-mix", 500, {
        10000: 18, 8000: 18, 6000: 18, 5000: 18, 4000: 18, 3500: 18, 3000: 60, 2500: 16,
        2000: 16, 1500: 16, 1200: 16, 1000: 60, 900: 17, 800: 17, 700: 17, 600: 17, 500: 60,
        400: 20, 300: 20, 200: 20, 100: 20}),
    Ladder("invitrogen-1kb-plus", (
        15000, 10000, 8000, 7000, 6000, 5000, 4000, 3000, 2000, 1500, 1000, 850, 650, 500, 400,
        300, 200, 100), "bp"),
    Ladder("precision-plus", (250, 150, 100, 75, 50, 37, 25, 20, 15, 10), "kDa"),
    Ladder("precision-plus-dual-xtra", (250, 150, 100, 75, 50, 37, 25, 20, 15, 10, 5, 2), "kDa"),
    Ladder("pageruler", (180, 130, 100, 70, 55, 40, 35, 25, 15, 10), "kDa"),
    Ladder("pageruler-plus", (250, 130, 100, 70, 55, 35, 25, 15, 10), "kDa"),
    Ladder("pageruler-unstained", (
        200, 150, 120, 100, 85, 70, 60, 50, 40, 30, 25, 20, 15, 10), "kDa"),
    Ladder("spectra-broad-range", (260, 140, 100, 70, 50, 40, 35, 25, 15, 10), "kDa"),
    Ladder("neb-color-prestained", (250, 180, 130, 95, 72, 55, 43, 34, 26, 17, 10), "kDa"),
    _genescan("genescan-120", 15, 20, 25, 35, 50, 62, 80, 110, 120),
    _genescan("genescan-350", 35, 50, 75, 100, 139, 150, 160, 200, 250, 300, 340, 350,
              anomalous=(250,)),
    _genescan("genescan-400hd", 50, 60, 90, 100, 120, 150, 160, 180, 190, 200, 220, 240, 260,
              280, 290, 300, 320, 340, 360, 380, 400),
    _genescan("genescan-500", 35, 50, 75, 100, 139, 150, 160, 200, 250, 300, 340, 350, 400, 450,
              490, 500, anomalous=(250,)),
    _genescan("genescan-600", *range(20, 601, 20), *range(114, 515, 100), 250),
)
# fmt: on

LADDERS: dict[str, Ladder] = {ladder.name: ladder for ladder in _LADDERS}
