name: Deploy functions
on:
  workflow_dispatch:
    inputs:
      environment:
        description: The environment whose Modal apps to deploy
        type: environment
        required: true
permissions: {}
concurrency:
  group: modal-${{ inputs.environment }}
  cancel-in-progress: false
jobs:
  deploy:
    runs-on: ubuntu-latest
    environment: ${{ inputs.environment }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: scripts/setup all # the images take their versions from what is installed
      - run: |
          .venv/bin/modal deploy -m gpu.app
          .venv/bin/modal deploy -m functions.app
        env:
          SEATRIAL_ENV: ${{ inputs.environment }}
          MODAL_TOKEN_ID: ${{ secrets.MODAL_TOKEN_ID }}
          MODAL_TOKEN_SECRET: ${{ secrets.MODAL_TOKEN_SECRET }}
