set -eux
cp top-errors.sh "${folder:=$(mktemp -d)}"
cd "$folder"
log() { # times, path, status
  for _ in $(seq "$1"); do
    echo "192.0.2.1 - - [04/Mar/2025:09:00:00 +0800] \"GET $2 HTTP/1.1\" $3 500 \"-\" \"curl/8.5\""
  done
}
{ log 6 "/pay?id=1" 500; log 2 /search 503; log 30 /home 200; log 1 /about 500; } > "day 2.log"
{ log 5 "/pay?id=2" 502; log 2 /cart 504; log 20 /gone 404; } | gzip > day1.log.gz
log 3 /home 200 > calm.log

report=$(bash top-errors.sh "day 2.log" day1.log.gz)
test "$report" = $'11 /pay\n2 /cart\n2 /search'
report=$(bash top-errors.sh calm.log)
test -z "$report"
