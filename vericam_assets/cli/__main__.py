from vericam_assets.cli import main

main(prog_name="vericam")
