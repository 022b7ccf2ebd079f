name: Predictor image
on:
  workflow_dispatch:
  push:
    tags: [v*]
permissions: {}
concurrency:
  group: image-${{ github.ref }}
  cancel-in-progress: false
jobs:
  build:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write # to push the image
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Make room, since vLLM's image is larger than the runner's free disk
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /opt/ghc
      - run: |
          tag=$GITHUB_SHA
          if [ "$GITHUB_REF_TYPE" = tag ]; then tag=${GITHUB_REF_NAME#v}; fi
          image="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/seatrial-predictor:$tag"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker build --tag "$image" .
          docker push "$image"
          echo "Set cluster.image to $image. While the package is private, set cluster.image_pull_secrets too." >>"$GITHUB_STEP_SUMMARY"
        env:
          TOKEN: ${{ github.token }}
