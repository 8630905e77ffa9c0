#!/bin/sh
# Builds the corpus's programs, and the files that they work on, in the current directory. SRC is this one.
set -e
for source in "$SRC"/c/*.c; do
	gcc -O2 -g -pthread -I "$SRC/../../../examples/findings" -o "$(basename "$source" .c)" "$source" -Wl,--as-needed -l:libsqlite3.so.0
done
mv musl glibc
musl-gcc -O2 -g -o musl "$SRC/c/musl.c"
for source in "$SRC"/c/*.cc; do g++ -O2 -g -o "$(basename "$source" .cc)" "$source"; done
for source in "$SRC"/rust/*.rs; do rustc --edition 2021 -O -g "$source"; done
javac -g -d . "$SRC"/java/*.java
go build -C "$SRC/go" -buildvcs=false -o "$PWD/gocases" .

mkdir -p www tree build
head -c 600 /dev/zero > www/index.html
head -c 1048576 /dev/zero > www/large.bin
for directory in $(seq 0 299); do
	mkdir -p "tree/$directory"
	(cd "tree/$directory" && touch $(seq -f f%g 0 66))
done
git --git-dir=tree.git --work-tree=tree init -q
git --git-dir=tree.git --work-tree=tree add .
for unit in $(seq 12); do printf '#include <stdio.h>\nint f(void) { return puts("%s"); }\n' "$unit" > "build/unit$unit.c"; done
echo 'all: $(patsubst %.c,%.o,$(wildcard *.c))' > build/Makefile

chmod a+rx .
install -d -o postgres database
as_postgres="setpriv --reuid postgres --regid postgres --clear-groups"
$as_postgres initdb -N -A trust database > /dev/null
$as_postgres pg_ctl -s -D database -l database/log -o "-c listen_addresses= -k $PWD/database" start
pgbench -q -i -h "$PWD/database" -U postgres postgres 2> /dev/null
$as_postgres pg_ctl -s -D database stop
