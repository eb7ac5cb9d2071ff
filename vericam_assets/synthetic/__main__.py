"""Generate the demo's street scenes, and print their folder."""

from vericam_assets.core.home import home
from vericam_assets.synthetic import demo_dataset

print(demo_dataset(home()))
