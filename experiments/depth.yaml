description: >
  What depth adds to DRNMF_SLC. Depth 1 is drnmf itself; grid=1x1 stacks layers without image blocks.
data: [orl, yaleb]
repeats: 20
methods:
  - {method: deep-drnmf, set: {depth: [1, 2, 3]}}
  - {method: deep-drnmf, set: {grid: 1x1}}
  - controls
