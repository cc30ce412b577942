#!/usr/bin/env bash
# Trains every shipped model and policy into runs/, and puts each in its place in the package.
# With the same release, libraries and kind of processor, a budget in updates gives the same weights bit for bit.
# The shipped models come from earlier code that rounded differently, so these will be like them, and not equal.
set -euo pipefail
cd "$(dirname "$0")/.."

ship() { cp "runs/$1/model.safetensors" "nca_gym/assets/models/${2:-$1}.safetensors"; }

nca-gym train locomotion --updates 30000; ship locomotion
nca-gym train scene --init locomotion --updates 16000
nca-gym train scene --init runs/scene/model.safetensors --updates 4000 --set optimiser.learning_rate=4e-4 --out runs/scene-fine
ship scene-fine scene
nca-gym train morphing --updates 40000
nca-gym train morphing-calm --init runs/morphing/model.safetensors --updates 6000; ship morphing-calm morphing
for name in locomotion-paper morphing-paper; do
    nca-gym train $name
    nca-gym train $name-fine --init runs/$name/model.safetensors; ship $name-fine $name
done
nca-gym train creature --updates 28400 --set optimiser.decay=0 lessons.fresh=0.008 lessons.switches=0
nca-gym train creature-fine --init runs/creature/model.safetensors --set lessons.switches=0
nca-gym train creature-polish --init runs/creature-fine/model.safetensors
nca-gym train creature-last --init runs/creature-polish/model.safetensors; ship creature-last creature
nca-gym train identity-a-literal; ship identity-a-literal identity-a
nca-gym train identity-b-literal; ship identity-b-literal identity-b
nca-gym train identity-c-literal --seed 1; ship identity-c-literal
nca-gym train identity-c-split
nca-gym train identity-c-steady --init runs/identity-c-split/model.safetensors; ship identity-c-steady identity-c

# The two further models of the press trial.
nca-gym train scene-control --init locomotion --updates 16000
nca-gym train kinship --init scene
for name in scene-control kinship; do
    cp "runs/$name/model.safetensors" "training/results/identity/models/$name.safetensors"
done

python training/scoreboard.py
for policy in nca_gym/assets/policies/*.safetensors; do
    cp "runs/$(basename "$policy" .safetensors)-0/policy.safetensors" "$policy"
done
