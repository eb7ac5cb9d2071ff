"""Every number of the method that finds cameras, splits them and estimates a leak.

They were chosen on nyc-2020's training and validation cameras. `make fitting` refits the three
formulas. Stored work is named after their digest, so a change here makes it anew.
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
class PlainHead:
    # As a share of the highest frequency that the grid can hold.
    lowest_frequency: float = 0.35
    neutral_images: int = 32
    overlay_sample: int = 192
    # Between two cameras' frames, a patch's cosine is near 0.33, and under a logo it is near 0.95.
    alike_above: float = 0.6
    identical_above: float = 0.8
    copied_above: float = 0.95
    # Two frames differ if under this share of their patches is alike.
    different_below: float = 0.6
    # An overlay on every camera: this share of pairs differ, and this share of those have it.
    common: tuple[float, float] = (0.45, 0.8)
    # One on some cameras: the same, for pairs with at most this share of patches in between.
    rare: tuple[float, float] = (0.08, 0.05)
    in_between: float = 0.07
    beside_above: float = 0.6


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
class BuiltIn:
    sample: int = 4096
    # The sample is grouped in more dimensions than are stored, for less noise.
    sample_dimensions: int = 8192
    # Counts of groups in the sample.
    enough_to_compare: int = 4
    enough_to_fit: int = 10
    many: int = 20
    # Similarities under the plain head. Frames above `sure` are from one camera.
    sure: float = 0.35
    unusually_alike: float = 0.045
    sample_resolution: tuple[float, float] = (0.10, 0.20)
    # The plain head's resolution stays this far above the sample's, and above its own noise.
    plain_margins: tuple[float, float] = (0.04, 0.03)
    # With more, a camera that has most of the frames becomes the centre, and whitening shatters it.
    fitted_per_view: int = 8
    # Fitted: resolution = slope * log10(views) + intercept, within the limits.
    resolution_line: tuple[float, float] = (0.16, -0.15)
    resolution_limits: tuple[float, float] = (0.08, 0.35)
    # A trained model's views are tighter than its best groups, by this share.
    tightening: float = 0.25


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
class Joining:
    links: int = 30
    crowd: int = 10
    # Margins are measured in `unit`, and views this many units below the resolution are unrelated.
    unit: float = 0.2
    unrelated: float = 1.75
    keyframes: int = 3
    keyframe_sample: int = 1000
    # A frame less typical than this share of the median may belong to another camera.
    typical_above: float = 0.6
    # Each view is matched with its few likeliest, or with more while that is cheap.
    matched: int = 3
    cheap_matches: int = 600
    # Fitted: the log-odds of one camera, from the margin, the inliers within their span, and 1.
    log_odds: tuple[float, float, float] = (5.5, 0.7, -3.05)
    inlier_span: tuple[int, int] = (6, 20)
    # The probability that joins two views if one is new, if they were one camera, and if they were
    # two. Each update is another throw of the dice, so a change needs more than a first decision.
    joined_above: float = 0.7
    still_one_above: float = 0.5
    merged_above: float = 0.85
    doubtful_below: float = 0.4


@dataclass(frozen=True)
class Matching:
    # Every frame is scaled to about this many pixels, in which distances are measured.
    area: int = 352 * 216
    keypoints: int = 1200
    contrast: float = 0.02
    ratio: float = 0.9
    repeated_above: float = 0.95
    tolerance: float = 3.0
    # Keypoints this close count as one.
    spot: int = 4
    max_degrees: float = 12
    max_zoom: float = 6.0
    min_spread: float = 12.0
    min_inliers: int = 5
    blocks: tuple[int, int] = (5, 4)
    # An inlier's weight where the rest of the picture does not agree, its rise, and its most.
    weight: tuple[float, float, float] = (0.35, 4, 1.6)


@dataclass(frozen=True)
class Lasting:
    exemplars: int = 32
    # These follow a scene that changes. The others are a fair sample of what the view has shown.
    recent: int = 12
    # A view's keyframes are chosen again if this share of its frames is new.
    renewing: float = 0.25
    # Similarities of layouts: to a view that the model was fitted to, and within any camera.
    familiar_above: float = 0.25
    general_resolution: float = 0.2
    # The built-in model is fitted again at this growth in images, or in cameras if they are many.
    growth: float = 1.5
    few_cameras: int = 3
    # Each round groups every exemplar again, so it takes as many arrivals, within these sizes.
    round: tuple[int, int] = (20_000, 250_000)


@dataclass(frozen=True)
class Splitting:
    dark_below: float = 0.3
    # The cost of a camera in both val and test, against one in train and test.
    val_and_test: float = 0.5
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
    empty_cost: float = 1000.0
    temperatures: tuple[float, float] = (3.0, 1e-3)
    # For each group, falling to the second where the steps in all would pass their limits.
    steps_per_group: tuple[int, int] = (1000, 100)
    steps: tuple[int, int] = (5_000, 2_000_000)


@dataclass(frozen=True)
class Leak:
    # Fitted: the log-odds that a piece's best match is its own camera, from their likeness and 1.
    log_odds: tuple[float, float] = (6, -2)
    # The share of held-out images that leak in the splits on which that was fitted.
    base_rate: float = 0.45
    # Two views that were joined into one camera.
    joined: float = 0.9
    # What is allowed for errors that leave no trace, even in a collection without fragments.
    unseen_floor: float = 0.03
    # `split` keeps about half of the pieces that it cannot join with their camera.
    still_parted: float = 0.5


@dataclass(frozen=True)
class Method:
    blank: Blank = Blank()
    plain_head: PlainHead = PlainHead()
    discriminant: Discriminant = Discriminant()
    built_in: BuiltIn = BuiltIn()
    search: Search = Search()
    joining: Joining = Joining()
    matching: Matching = Matching()
    lasting: Lasting = Lasting()
    splitting: Splitting = Splitting()
    leak: Leak = Leak()

    @property
    def digest(self) -> str:
        return digest(asdict(self))


METHOD = Method()
