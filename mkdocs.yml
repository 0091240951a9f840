site_name: provenet
site_description: Neural networks with proofs attached
use_directory_urls: false # so that the site also opens from a folder
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [scripts/site_hooks.py]
watch: [README.md]

theme:
  name: readthedocs # comes with MkDocs, fonts included
  highlightjs: false # it would be fetched from the network; Pygments colours the code instead
  navigation_depth: 3
extra_css: [assets/site.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/reference.py:PlainDocstrings]
            docstring_style: null
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            members_order: alphabetical
            separate_signature: true
            show_signature_annotations: true
            show_root_heading: true
            show_root_members_full_path: true
            show_if_no_docstring: true
            show_attribute_values: false
            show_source: false
            show_bases: false
            merge_init_into_class: true

markdown_extensions:
  - fenced_code
  - codehilite: { guess_lang: false, noclasses: true }
  - toc: { permalink: true }

nav:
  - Start:
      - Home: index.md
      - Ten minutes with provenet: tutorial.md
      - What "proved" means: proved.md
      - Glossary: glossary.md
  - Jobs:
      - Replace a look-up table: lookup-table.md
      - Put a nonlinearity into a MILP: export-milp.md
      - Prove a requirement: prove.md
      - Verify a property: verify.md
      - Audit a trained network: audit.md
      - Certify robustness: robustness.md
      - Teach chapter 7: teach.md
  - "Reference: building":
      - From a formula: build.md
      - Fits and equations: fit.md
      - The formula language: formulas.md
      - Tables: tables.md
      - Meshes: meshes.md
      - Python functions: functions.md
      - C and microcontrollers: export-c.md
      - Saved networks: files.md
  - "Reference: analysing":
      - Importing networks: importing.md
      - Bounds and Lipschitz constants: bounds.md
      - Linear regions: regions.md
      - VNN-LIB: vnnlib.md
      - Generalisation: generalisation.md
  - "Reference: the two texts":
      - Theorem index: theorems.md
      - Networks by hand: networks.md
      - The approximation theorems: constructions.md
      - Structure and lower bounds: structure.md
      - Training: training.md
      - Kernels: kernels.md
      - Loss landscapes: landscapes.md
      - Reproducing the experiments: reproduce.md
      - Gallery: gallery.md
      - Corrections: corrections.md
  - "Reference: running":
      - Commands: commands.md
      - Python: python.md
      - Limits: limits.md
      - Cores and clusters: clusters.md
      - On a GPU: gpu.md
      - Benchmarks: benchmarks.md
  - Proofs and insides:
      - The independent checker: checker.md
      - Proofs: proofs.md
      - The certificate format: certificate-format.md
      - The proof file of an unsat: proof-format.md
      - Architecture: architecture.md
