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
      - What "proved" means: proved.md
      - Worked examples: examples.md
  - Building:
      - From a formula: build.md
      - The formula language: formulas.md
      - Fitting, then proving: fit.md
      - How a fit is proved: fit-proofs.md
      - From a table: tables.md
      - From a mesh: meshes.md
      - From a Python function: functions.md
      - By the approximation theorems: constructions.md
      - Structure and lower bounds: structure.md
      - Networks by hand: networks.md
  - Exporting:
      - C and microcontrollers: export-c.md
      - Mixed-integer programs: export-milp.md
  - Auditing:
      - The audit report: audit.md
      - Prove a requirement: prove.md
      - Verifying properties: verify.md
      - Bounds and robustness: bounds.md
      - Linear regions: regions.md
      - Generalisation: generalisation.md
  - Training:
      - Training: training.md
      - Kernels: kernels.md
      - Loss landscapes: landscapes.md
  - At scale:
      - Cores and clusters: clusters.md
      - On a GPU: gpu.md
      - Benchmarks: benchmarks.md
  - Reference:
      - Commands: commands.md
      - Python: python.md
      - Saved networks: files.md
      - Importing networks: importing.md
      - Table files: table-files.md
      - VNN-LIB: vnnlib.md
      - Limits: limits.md
  - The two texts:
      - Reproducing the experiments: reproduce.md
      - Gallery: gallery.md
      - Theorem index: theorems.md
      - Corrections: corrections.md
  - Inside:
      - Proofs of built networks: proofs.md
      - The independent checker: checker.md
      - The certificate format: certificate-format.md
      - Soundness of the analyses: soundness.md
      - The proof file of an unsat: proof-format.md
      - Architecture: architecture.md
