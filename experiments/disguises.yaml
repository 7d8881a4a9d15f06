description: >
  Faces at 42 × 30 behind a disguise. ORL and Yale B get made-up ones: a dark band over the eyes, or a
  texture over the lower half. AR has real sunglasses and scarves, and one fixed split for each.
size: 42x30
data:
  - {data: [orl, yaleb], disguise: [eyes, mouth], repeats: 20}
  - {data: ar, split: [sunglasses, scarf]}
methods:
  - drnmf
  - {method: [drnmf, ridge], blocks: 4x2}
  - controls
published: published/disguises.yaml
