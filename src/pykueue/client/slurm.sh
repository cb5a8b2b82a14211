# What a batch script expects of Slurm inside its job. These lines are joined into one, so each command ends with `;`.

# Starts this pod's share of the tasks, and waits for them. Options that do not count tasks are passed over.
srun() (
  each=$(((SLURM_NTASKS + SLURM_NNODES - 1) / SLURM_NNODES));
  while [ "${1#-}" != "$1" ]; do
    flag=$1; value=; shift;
    case $flag in
      --) break;;
      --*=*) value=${flag#*=}; flag=${flag%%=*};;
      -[ACDGJNcdeimnopqrtwx] | --ntasks | --ntasks-per-node | --nodes | --cpus-per-task | --gres | --gpus |
      --gpus-per-node | --gpus-per-task | --mem | --mem-per-cpu | --time | --output | --error | --job-name | --mpi |
      --cpu-bind | --gpu-bind | --export | --partition | --account | --nodelist | --distribution) value=$1; shift;;
      -n*) value=${flag#-n}; flag=-n;;
    esac;
    case $flag in
      -n | --ntasks) SLURM_NTASKS=$value; each=$(((value + SLURM_NNODES - 1) / SLURM_NNODES));;
      --ntasks-per-node) each=$value; SLURM_NTASKS=$((value * SLURM_NNODES));;
    esac;
  done;
  SLURM_LOCALID=0; SLURM_PROCID=$((SLURM_NODEID * each)); tasks=; worst=0;
  if [ "$each" = 1 ] && [ "$SLURM_PROCID" -lt "$SLURM_NTASKS" ]; then exec "$@"; fi;
  while [ "$SLURM_LOCALID" -lt "$each" ] && [ "$SLURM_PROCID" -lt "$SLURM_NTASKS" ]; do
    "$@" & tasks="$tasks $!"; SLURM_LOCALID=$((SLURM_LOCALID + 1)); SLURM_PROCID=$((SLURM_PROCID + 1));
  done;
  IFS=' '; for task in $(echo "$tasks"); do wait "$task" || worst=$?; done;
  return "$worst"
);

scontrol() (
  case "$1 $2" in "show hostname"*) ;; *) echo "scontrol: only show hostnames works here" >&2; return 1;; esac;
  echo "${PET_MASTER_ADDR:-localhost}"; node=1;
  while [ "$node" -lt "$SLURM_NNODES" ]; do
    echo "$PYKUEUE_JOB_NAME-$node.peers-$PYKUEUE_JOB_NAME"; node=$((node + 1));
  done
);
