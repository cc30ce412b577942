#!/usr/bin/env bash
# Trains every shipped model and policy into runs/, and puts each in its place in the package.
# On the same kind of processor and libraries, a budget in updates gives the same weights bit for bit.
set -euo pipefail
cd "$(dirname "$0")/.."

ship() { cp "runs/$1/model.safetensors" "nca_gym/assets/models/${2:-$1}.safetensors"; }

nca-gym train locomotion --updates 30000; ship locomotion
nca-gym train scene --init locomotion --updates 16000
nca-gym train scene --init runs/scene/model.safetensors --updates 4000 --set optimiser.learning_rate=4e-4 --out runs/scene-fine
ship scene-fine scene
nca-gym train morphing --updates 40000
nca-gym train morphing-calm --init runs/morphing/model.safetensors --updates 6000; ship morphing-calm morphing
for variant in a b c; do
    nca-gym train identity-$variant; ship identity-$variant
done

python training/baselines.py
for run in runs/*-0; do
    [ "$run" = runs/crowd-sac-0 ] ||  # no better than random
        cp "$run/policy.safetensors" "nca_gym/assets/policies/$(basename "$run" -0).safetensors"
done
