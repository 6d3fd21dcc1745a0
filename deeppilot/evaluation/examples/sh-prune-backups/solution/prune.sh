#!/usr/bin/env bash
if ! [[ -d $1 && $2 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: prune.sh FOLDER KEEP" >&2
  exit 2
fi
cd -- "$1" || exit
ls -td -- *.tar.gz 2>/dev/null | tail -n "+$(($2 + 1))" | while IFS= read -r file; do
  rm -- "$file"
  echo "deleted $file"
done
