# Builds and tests twinloop with colcon, on Open Robotics' images.
# NOT YET RUN on GitHub, nor anywhere on these images.
name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  colcon:
    name: ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=1g --init
    strategy:
      fail-fast: false
      matrix:
        distro: [jazzy, kilted]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/twinloop
      - name: Install the dependencies
        run: |
          apt-get update
          apt-get install -y --no-install-recommends python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install -y --from-paths src --ignore-src
          python3 -m venv --system-site-packages /opt/env
          /opt/env/bin/pip install --require-hashes --no-deps -r src/twinloop/requirements/dev.txt
          /opt/env/bin/playwright install --with-deps chrome
      - name: Build
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          source /opt/env/bin/activate
          python3 -m colcon build --event-handlers console_direct+
      - name: Test
        env:
          # launch_testing's plug-ins do not load under a recent pytest, and no test uses them.
          PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1"
        run: |
          source /opt/env/bin/activate
          source install/setup.bash
          export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
          cd src/twinloop
          python3 -m pytest
