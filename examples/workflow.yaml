# For workflow.py. A sandbox section takes the keys of sbx-policy(5); `mode: docker` runs that step
# in a container.
inputs:
  readings: [12.5, 14.0, null, 13.5, 98.0]

steps:
  - name: valid
    restricted: true
    sandbox: {mode: python, preset: low}
    code: |
      result = [r for r in readings if r is not None and r < 50]
      print("dropped", len(readings) - len(result), "readings")

  - name: summary
    sandbox:
      mode: python
      network: false
      resources: {cpu: 1, memory: 512m}
      timeout: 60
    code: |
      import statistics
      result = {"count": len(valid), "median": statistics.median(valid)}

  - name: saved
    sandbox: {preset: medium}
    code: |
      # This step's sandbox has no write key, so the attempt is denied and reported.
      try:
          with open("/var/tmp/sbx-workflow-summary.txt", "x") as file:
              print(summary, file=file)
          result = True
      except OSError:
          result = False
