#!/bin/bash
# Runs the Slurm examples of docs/clusters.md on a cluster of one node that lives as long as this script.
# The cluster has network and process namespaces of its own: it sees only a loopback interface, and nothing
# outlives it. Run it as root, after ./bootstrap check and
#     apt-get install slurmctld slurmd slurm-client munge iproute2
set -euo pipefail

if [[ ! -v FFTCONV_PRIVATE_SLURM ]]; then
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    FFTCONV_PRIVATE_SLURM=$state unshare --net --pid --mount-proc --kill-child bash "$0"
    exit
fi

state=$FFTCONV_PRIVATE_SLURM
export SLURM_CONF=$state/slurm.conf

bring_up_loopback() {
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo says that there is no IPv4
}

start_munge() {
    chmod 755 "$state"
    mungekey --create --keyfile="$state/munge.key"
    munged --key-file="$state/munge.key" --socket="$state/munge.socket" --pid-file="$state/munge.pid" \
        --log-file="$state/munge.log" --seed-file="$state/munge.seed"
}

start_slurm() {
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES
END
    slurmctld
    slurmd -N node
}

wait_for_node() {
    for _ in {1..30}; do
        [[ $(sinfo --noheader --format=%T) == idle ]] && return
        sleep 1
    done
    tail "$state"/*.log >&2
    return 1
}

bring_up_loopback
start_munge
start_slurm
wait_for_node
timeout 300 make -s -C "$(dirname "$0")/../build" check-program PYTEST_FLAGS='-k slurm'
scontrol --oneliner show jobs | grep -o 'ArrayJobId=[0-9]* ArrayTaskId=[0-9]*\|JobState=[A-Z]*' | paste - -
