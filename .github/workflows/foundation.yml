name: Foundation
# Never on a pull request: even a preview runs the branch's Python with this environment's role and secrets.
on:
  workflow_dispatch:
    inputs:
      environment:
        description: The environment whose foundation this is
        type: environment
        required: true
      command:
        description: Make the changes, or only show them
        type: choice
        options: [up, preview]
        default: up
permissions: {}
concurrency:
  # GitHub keeps one waiting run in a group and cancels the rest, so only runs that do the same thing share one.
  group: foundation-${{ inputs.command }}-${{ inputs.environment }}
  cancel-in-progress: false
jobs:
  pulumi:
    runs-on: ubuntu-latest
    environment: ${{ inputs.environment }}
    permissions:
      contents: read
      id-token: write # to take the AWS role
    env:
      STACK: ${{ inputs.environment }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: scripts/setup cloud
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - uses: pulumi/actions@v7
        with:
          pulumi-version: 3.277.0
      - if: inputs.command == 'preview'
        run: pulumi preview --diff --stack "$STACK"
        env:
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.SEATRIAL_SECRET_KEY }}
      - if: inputs.command == 'up'
        run: pulumi up --yes --stack "$STACK"
        env:
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.SEATRIAL_SECRET_KEY }}
