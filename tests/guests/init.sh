#!/bin/busybox sh
# The test guest's first process. It says what it finds, runs its user data, and says what changes.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod "$module"; done

say() { echo "guest: $*"; }

# For user data.
write_once() {
    [ -e /disk/note ] && return
    cat /proc/sys/kernel/random/uuid >/disk/note
    sync
    say "wrote $(cat /disk/note)"
}

ping_rounds() {
    round=0
    while sleep 1; do
        answered=
        for peer in "$@"; do ping -c 1 -W 1 -s 1400 "$peer" >/dev/null && answered="$answered $peer"; done
        say "round $((round += 1)) answered:$answered"
    done
}

until mount -t iso9660 -o ro /dev/sr0 /config 2>/dev/null; do usleep 100000; done
mount -t vfat /dev/vda /disk
config=/config/openstack/latest
say "boot $(cat /proc/sys/kernel/random/boot_id)"
say "label $(findfs LABEL=config-2)"
say "command line $(cat /proc/cmdline)"
say "meta data $(cat $config/meta_data.json)"
say "network data $(cat $config/network_data.json)"
[ -e /disk/note ] && say "found $(cat /disk/note)"

ip link set lo up
number=0 # Each card has one address, and they come in order.
grep -oE '"ip_address": "[^"]*", "netmask": "[^"]*' $config/network_data.json |
    while IFS='"' read -r _ _ _ address _ _ _ netmask; do
        ifconfig eth$((number++)) "$address" netmask "$netmask" up
    done

button=$(grep -l "Power Button" /sys/class/input/event*/device/name | cut -d / -f 5)
(dd if=/dev/input/$button of=/dev/null count=1 status=none && say "power button" && poweroff -f) &
[ -e $config/user_data ] && . $config/user_data
say ready

while :; do
    disks= cards=
    for disk in /sys/block/vd*; do
        serial= && read -r serial <"$disk/serial"
        read -r sectors <"$disk/size" && read -r ro <"$disk/ro" || continue
        disks="$disks ${disk##*/}:$serial:$((sectors >> 21)):$ro"
    done 2>/dev/null
    for card in /sys/class/net/eth*; do
        read -r mac <"$card/address" && cards="$cards $mac"
    done 2>/dev/null
    [ "$disks" = "$old_disks" ] || say "disks$disks"
    [ "$cards" = "$old_cards" ] || say "cards$cards"
    old_disks=$disks old_cards=$cards
    sleep 0.5
done
