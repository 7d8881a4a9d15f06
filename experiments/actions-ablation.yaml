description: Each stage of the frame pipeline taken out in turn on UT-Interaction, and PTL-LTM without its memory.
data: ut-interaction
methods:
  - deep-dmnmf
  - {method: deep-dmnmf, saliency: false}
  - {method: deep-dmnmf, set: {mu1: 0}}
  - {method: deep-dmnmf, set: {features: identity}}
  - {method: deep-dmnmf, set: {mu3: 0}}
  - dmnmf
  - {method: ptl-ltm, set: {memory: [lstm, none]}}
  - nmf
  - controls
  - {method: raw, saliency: false}
