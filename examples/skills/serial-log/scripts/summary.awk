# usage: awk -f summary.awk -- LOG BANNER
BEGIN {
    banner = tolower(ARGV[2])
    ARGC = 2
}

{ sub(/\r$/, "") }

banner != "" && index(tolower($0), banner) { starts++ }

# A degree sign is no noise.
{ plain = $0; gsub(/°/, "", plain) }
plain ~ /[^\t -~]/ { garbled++; next }

{
    while (match(plain, /[A-Za-z_][A-Za-z0-9_]*"? *[=:] *-?[0-9]+(\.[0-9]+)?/)) {
        split(substr(plain, RSTART, RLENGTH), pair, /"? *[=:] */)
        plain = substr(plain, RSTART + RLENGTH)
        note(pair[1], pair[2] + 0)
    }
}

function note(name, value) {
    if (!(name in count)) {
        order[++names] = name
        least[name] = most[name] = value
    }
    if (value < least[name]) least[name] = value
    if (value > most[name]) most[name] = value
    count[name]++
    sum[name] += value
    last[name] = value
}

END {
    printf "lines %d, starts %d, garbled %d\n", NR, starts, garbled
    for (i = 1; i <= names; i++) {
        name = order[i]
        stuck = (count[name] > 2 && least[name] == most[name]) ? ", never changes" : ""
        printf "%s: %d readings, %g to %g, mean %g, last %g%s\n", name, count[name], least[name], most[name], sum[name] / count[name], last[name], stuck
    }
}
