load_from:
  - python_module:
      module_name: vericam_assets.definitions
      location_name: vericam
