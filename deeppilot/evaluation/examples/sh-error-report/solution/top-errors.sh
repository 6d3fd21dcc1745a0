#!/usr/bin/env bash
for file in "$@"; do
  case $file in
    *.gz) gzip -dc -- "$file" ;;
    *) cat -- "$file" ;;
  esac
done |
  awk '$9 ~ /^5[0-9][0-9]$/ { sub(/\?.*/, "", $7); seen[$7]++ } END { for (path in seen) print seen[path], path }' |
  LC_ALL=C sort -k1,1nr -k2,2 | head -n 3
