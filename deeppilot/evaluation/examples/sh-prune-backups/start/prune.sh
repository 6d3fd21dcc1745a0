#!/usr/bin/env bash
cd $1
for file in $(ls -t *.tar.gz | tail -n +$2); do
  rm $file
  echo "deleted $file"
done
