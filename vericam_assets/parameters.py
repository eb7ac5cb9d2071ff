"""Every number of the method that finds cameras, splits them and estimates a leak.

`make fitting` refits the formula that joins views. Stored work is named after the numbers' digest,
so a change here makes it anew. Ledgers hold edge signatures, so a change to `Bars` or `Edges` needs
a new version of their format.
"""

from dataclasses import asdict, dataclass

from vericam_assets.core.files import digest


@dataclass(frozen=True)
class Blank:
    # Grey levels between neighbouring pixels, on average. Sensor noise is below this.
    flat_below: float = 0.5
    # Of the picture. Cards and blank frames reach 0.28, and streets in rain at night start at 0.56.
    detail_below: float = 0.33


@dataclass(frozen=True)
class Bars:
    # Of each bar, as a share of the frame. A thinner one is in the rim that signatures leave out.
    thickness: tuple[float, float] = (0.04, 0.42)
    # Grey levels: a bar stays this near its colour, and the picture starts with this step.
    flat: int = 3
    step: int = 8
    # Unequal bars have less than this share of their pixels a step off their colour.
    marked: float = 0.005
    # A tilt leaves this share of the frame plain, around a picture that fills this of its hull.
    least_fill: float = 0.015
    convex: float = 0.93


@dataclass(frozen=True)
class Edges:
    # Grey levels that are added before the logarithm.
    black: float = 8
    # An edge is divided by the mean strength in a window of pixels, plus the strength of noise.
    window: int = 9
    noise: float = 0.1
    # In cells.
    neighbourhood: float = 2.0


@dataclass(frozen=True)
class Overlays:
    # Two frames share an overlay if this many of their tiles have a cosine this high, while the
    # less alike half of the tiles has a mean cosine below `unrelated`.
    tiles: int = 4
    identical: float = 0.85
    unrelated: float = 0.1
    # Groups that are asked about overlays besides the nearest.
    strangers: int = 4
    # A tile is covered if its mean cosine with n such frames is above first + second / sqrt(n).
    covered: tuple[float, float] = (0.1, 0.3)
    # With the less alike half of its tiles above this, a match needs no search for overlays.
    clear: float = 0.15


@dataclass(frozen=True)
class Views:
    # The likeness that joins two frames or groups. Different streets reach about 0.15, and
    # look-alikes more. Nothing parts a view later, so closer calls are left to the joining.
    joined_above: float = 0.3
    chance: float = 0.1
    # With less than this share of its images in views that have two, a collection of at least so
    # many is probably not from fixed cameras.
    fixed_above: tuple[float, int] = (0.5, 10)
    candidates: int = 12
    # Among more groups than this, candidates are sought in a short form of the signatures.
    exact_up_to: int = 2500
    # Frames are taken in blocks, which double from the first size to the second.
    block: tuple[int, int] = (512, 8192)
    # A group looks for a partner again when it has grown by this share.
    regrown: float = 0.25
    # The network sees this many frames of a view at most, each less alike to the others than this.
    keyframes: int = 3
    keyframes_below: float = 0.4


@dataclass(frozen=True)
class Alignment:
    # The zooms tried are the powers of this, up to this many.
    zoom_step: float = 1.08
    zooms: int = 13
    # Off the score, times the logarithm of the zoom, since large zooms are rare.
    zoom_cost: float = 0.8
    # Of the smaller picture.
    least_overlap: float = 0.25
    # A cell is divided by the strength in a window of cells, plus this share of the mean strength.
    window: int = 7
    floor: float = 0.3


@dataclass(frozen=True)
class Landmarks:
    # A keyframe is brought to this many pixels, and its corners are sought at this many sizes.
    pixels: int = 70_000
    sizes: int = 6
    size_step: float = 1.25
    kept: int = 300
    # The side of the patch that describes a corner, in pixels, and its least contrast.
    patch: int = 21
    contrast: int = 8
    # Of a description's 256 bits, this many may differ in a match.
    differing: int = 56
    # A pair of keyframes is examined if this many corners vote for it, among its best few.
    votes: int = 5
    examined: int = 3
    # A pose needs this many corners within this many pixels of where it puts them.
    inliers: int = 14
    within: float = 3.0


@dataclass(frozen=True)
class Copies:
    # The cells that two views must share, of a signature's 1,215.
    cells: int = 120
    # The mean cosine of n shared tiles must pass `strong`, and that of their less alike half
    # `all_over`, each by noise / sqrt(n).
    strong: float = 0.18
    all_over: float = -0.11
    noise: float = 0.9
    # A caption can fill an overlap below this share of the smaller frame, which must be identical.
    slight: float = 0.55
    # Their plain cosine must pass this too, as the lane marks of two roads do not.
    cosine: float = 0.35
    # Above this in the less alike half, two frames are one photograph.
    identical: float = 0.5
    # With this share of such keyframes, or any that is turned, corners are sought in further
    # frames too: in the first number, or the second for each keyframe.
    augmented: float = 0.02
    further: tuple[int, int] = (2000, 5)
    # A pose that moves no corner by this share of the frame is none, and is left to the views.
    still: float = 0.012
    # In degrees.
    turned: float = 10
    # From this alignment on, two views are also compared in its pose, refined in so many steps.
    posed_above: float = 5.5
    steps: int = 5


@dataclass(frozen=True)
class Discriminant:
    channel_shrinkage: float = 0.05
    # For the layout, the appearance and the signature. Whitening by the scatter within cameras
    # alone suits pairs, and by the total suits clusters. Fewer inputs need less shrinkage.
    between: tuple[float, ...] = (0.3, 0.1, 0.1)
    shrinkage: tuple[float, ...] = (1, 0.25, 0.15)
    # A measure that hardly varies, such as colour in a grey collection, is not blown up.
    smallest_spread: float = 0.01
    # In standard deviations. A grey or resized copy is far out in a few measures.
    signature_limit: float = 4


@dataclass(frozen=True)
class Search:
    neighbours: int = 15
    group_neighbours: int = 30
    # Two cores search this many rows exactly in a few seconds, and the time grows with the square.
    exact_up_to: int = 16_000
    cell: int = 512
    # Each row is compared with this many others, or two cells' worth, even in a cell of copies.
    compared: int = 2048
    # With more pairs of an image and a group, an image meets only the groups that are near its own.
    all_pairs_up_to: int = 10**8
    # A round of Leiden that changes less than these shares of the groups and images is the last.
    settled: tuple[float, float] = (1e-3, 2e-4)


@dataclass(frozen=True)
class BuiltIn:
    layout: int = 1024
    # As a share of the highest frequency that the grid can hold.
    lowest_frequency: float = 0.35
    neutral_images: int = 32


@dataclass(frozen=True)
class Appearance:
    # Whitening is by the scatter within views, plus this share of that between them.
    between: float = 0.1
    shrinkage: float = 0.5
    # A view's margin is over the mean similarity of this many nearest views.
    crowd: int = 10
    # The weight of the devices' signatures, where they stand beside the embeddings.
    devices: float = 0.7


@dataclass(frozen=True)
class Joining:
    # Each view is linked to its nearest by appearance and by edges, and aligned with the first few.
    links: int = 30
    aligned: int = 6
    by_edges: int = 2
    # Evidence counts within these spans.
    alignment: tuple[float, float] = (4.5, 11)
    gained: tuple[float, float] = (0.1, 0.35)
    likeness: tuple[float, float] = (0.03, 0.25)
    lead: tuple[float, float] = (0, 0.3)
    margin: tuple[float, float] = (-1.5, 5)
    layout: tuple[float, float] = (0.03, 0.3)
    frames: int = 12
    # Where the median alignment is above the first, the excess times the second is taken off.
    usual_alignment: tuple[float, float] = (4.0, 1.5)
    # And the excess times this, off what the cosine gains in the alignment's pose.
    gained_alike: float = 0.1
    # With this many views, the terms for many and for few count equally.
    many_views: int = 30
    # Layouts lose what their median is above this, and this share of what overlays add to edges.
    usual_layout: float = 0.02
    overlay_layout: float = 0.6
    # A view has turned or changed if it has a partner with this alignment or this cosine.
    turned_above: tuple[float, float] = (6.5, 0.15)
    # Before any evidence: this many such views among that many.
    turn_prior: tuple[int, int] = (1, 10)
    # Fitted: the log-odds of one camera, with a weight for each of `evidence.TERMS`.
    # That of `posed` is about three times the fit's, which has few augmented draws.
    log_odds: tuple[float, ...] = (
        0.84, 15, 19.7, 13.9, 25.4, 1.29, 26.3, 21.5, 2.55, -1.84, -1.95, -6.2, 0.94
    )  # fmt: skip
    # The probability that joins two views if one is new, if they were one camera, and if they were
    # two. Each update is another throw of the dice, so a change needs more than a first decision.
    joined_above: float = 0.5
    still_one_above: float = 0.25
    merged_above: float = 0.6
    doubtful_below: float = 0.4


@dataclass(frozen=True)
class Lasting:
    exemplars: int = 16
    # These follow a scene that changes. The others are a fair sample of what the view has shown.
    recent: int = 6


@dataclass(frozen=True)
class Splitting:
    dark_below: float = 0.3
    # The cost of a leak into val, and of a camera in both val and test, against a leak into test.
    val: float = 0.65
    val_and_test: float = 0.5
    # With `--wait`, a new camera waits while its expected leaks, at those costs, are above this.
    wait_above: float = 0.1
    # More labels than this in one view are not look-alike cameras, but name something else.
    few_alike: int = 4
    # A share within this of the one asked for counts as met.
    tolerance: float = 0.03
    # Costs are in units of the whole collection leaking. Within a slack, a miss is cheap.
    share_slack: float = 0.02
    share_cost: float = 2.0
    steep_cost: float = 1000.0
    trait_slack: float = 0.03
    trait_cost: float = 2.0
    missed_cost: float = 5.0
    # That of a class which train lacks, and which another partition does, among this many classes.
    # With more, each counts for less, so that classes never outweigh a leak.
    lacking_cost: tuple[float, float] = (0.3, 0.05)
    classes: int = 4
    # Folders are classes unless one camera has the first share of a typical one. They are in any
    # case if the second share of the images is from cameras that several folders have.
    one_camera_above: float = 0.5
    shared_above: float = 0.5
    empty_cost: float = 1000.0
    temperatures: tuple[float, float] = (3.0, 1e-3)
    # For each group, falling to the second where the steps in all would pass their limits.
    steps_per_group: tuple[int, int] = (1000, 100)
    steps: tuple[int, int] = (5_000, 2_000_000)


@dataclass(frozen=True)
class Doubts:
    # Evidence counts within these spans, and a range of light and frames up to these.
    probability: tuple[float, float] = (1e-4, 0.99)
    kinship: tuple[float, float] = (-3, 5)
    light: float = 0.3
    frames: int = 24
    # That of a link from a ledger which has none.
    unknown_kinship: float = -1.5
    # Before any evidence: this many cameras with several views, among that many.
    turn_prior: tuple[float, float] = (0.3, 3)
    # If all cameras turned, pieces that nothing points to would count as this much resemblance.
    out_of_sight: float = 4.5
    # They are sought by kinship, which counts up to this. Two cameras with no link have the second.
    kindred: float = 3
    unlinked: float = -3.7
    # How much less likely a piece is that lacks its camera's serial number.
    serial_lost: float = 0.1
    # Fitted: the log-odds that two cameras are one, and that one is not whole. There is a weight
    # for each of `doubts.PAIR_TERMS` and `doubts.CAMERA_TERMS`.
    pair_log_odds: tuple[float, ...] = (0.64, 1.42, -1.61)
    camera_log_odds: tuple[float, ...] = (1.09, -8.4, 0.27, 0.93)


@dataclass(frozen=True)
class Leak:
    # The probability of a link that joined two views counts within this span.
    joined: tuple[float, float] = (0.5, 0.995)
    # The log-odds that a split was made by looks if it keeps every view whole, and if it does not.
    by_looks: tuple[float, float] = (0.7, -2.5)
    # Such a split parts a share of our joined views. Each share comes with its probability.
    dividing: tuple[tuple[float, float], ...] = ((0, 0.8), (0.03, 0.08), (0.15, 0.06), (1, 0.06))
    # It parts a pair of cameras that is one with probability p less often, by 1 + care x p.
    care: tuple[float, ...] = (0, 3, 10, 30, 300)
    # Or it was searched for. Its rank by cost is then below r with probability r to this power.
    searched: float = 0.15
    # Less likely pairs say nothing of a split's maker.
    telling_above: float = 0.02
    # One that was made by device scatters this share of the cameras at least, and at most. Where
    # it parts views that we joined, the least is higher.
    slips: float = 0.005
    joined_slips: float = 0.05
    most_scattered: float = 0.995
    # The standard deviation of the logarithm of a collection's true rate of pieces, over ours.
    spread: float = 0.6
    # It is known least where few cameras turn much. The bound raises it by this share, times
    # `unseen`, over the root of the number of cameras.
    unknown: float = 10
    # The upper bound is this quantile, plus an allowance for errors that leave no trace.
    bound: float = 0.9
    traceless: float = 0.02


@dataclass(frozen=True)
class Method:
    blank: Blank = Blank()
    bars: Bars = Bars()
    edges: Edges = Edges()
    overlays: Overlays = Overlays()
    views: Views = Views()
    alignment: Alignment = Alignment()
    landmarks: Landmarks = Landmarks()
    copies: Copies = Copies()
    discriminant: Discriminant = Discriminant()
    search: Search = Search()
    built_in: BuiltIn = BuiltIn()
    appearance: Appearance = Appearance()
    joining: Joining = Joining()
    lasting: Lasting = Lasting()
    splitting: Splitting = Splitting()
    doubts: Doubts = Doubts()
    leak: Leak = Leak()

    @property
    def digest(self) -> str:
        return digest(asdict(self))


METHOD = Method()
