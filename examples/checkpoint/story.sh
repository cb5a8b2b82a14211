#!/bin/sh
# A training job is preempted, saves a checkpoint and resumes. It needs `pykueue up --execute`, and then:
#
#   kubectl apply -f examples/checkpoint/setup.yaml
#   sh examples/checkpoint/story.sh
set -e
cd "$(dirname "$0")"

pykueue submit --name train --queue one-gpu --gpu 1 --image python:3.12 \
    --code . --volume checkpoints:/checkpoints -- python3 train.py /checkpoints/line.json

pykueue logs --follow --no-prefix train | while read -r line; do
    echo "$line"
    case $line in "epoch 1:"*)
        pykueue submit --name evaluate --queue one-gpu --gpu 1 --image python:3.12 --priority-class deadline -- sleep 1
    esac
done

pykueue wait train
pykueue jobs --queue one-gpu
pykueue cancel train evaluate
