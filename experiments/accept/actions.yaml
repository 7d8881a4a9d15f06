name: accept-actions
data: [weizmann, cad120, {data: ut-interaction, repeats: 3}]
methods: [deep-dmnmf, ptl-ltm, raw]
targets:
  - {of: {data: weizmann, method: deep-dmnmf}, at_least: 96.0}
  - {of: {data: weizmann, method: ptl-ltm}, at_least: 96.0}
  # A floor: with only 60 clips, sound code has scored from 85.6 to 90.0.
  - {of: {data: ut-interaction, method: deep-dmnmf}, at_least: 83.0}
  - {of: {data: ut-interaction, method: ptl-ltm}, at_least: 86.0}
  - {of: {data: cad120, method: ptl-ltm, metric: accuracy}, at_least: 90.0}
