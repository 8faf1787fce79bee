/** Reads the environment variables that an MPI launcher (`mpirun` or `srun`) sets for each process that it starts. */
import { availableParallelism, cpus } from 'node:os'
import type { InputHashes } from '../contract/workers/ranks'
import { parentCpuCount } from './cores'

export interface Launcher {
  rank: number
  size: number
  /** This rank's index among the ranks on this machine. `localSize` is the number of those ranks. */
  localRank: number
  localSize: number
  /** The launcher's own variables. They are passed only to the worker that joins MPI as this rank. */
  env: NodeJS.ProcessEnv
  /** The file descriptor of MPICH's connection to its launcher (PMI_FD). */
  descriptor: number | undefined
  /** Fingerprints of the recipe and data that this rank's command was given, to compare with the leader's. */
  claims: InputHashes
}

/**
 * The variables for rank, world size, local rank and local size, in Open MPI, MPICH and Slurm. The first row whose rank
 * and size are set is used.
 */
const RANK_VARIABLES = [
  ['OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_LOCAL_RANK', 'OMPI_COMM_WORLD_LOCAL_SIZE'],
  ['PMI_RANK', 'PMI_SIZE', 'MPI_LOCALRANKID', 'MPI_LOCALNRANKS'],
  ['SLURM_PROCID', 'SLURM_STEP_NUM_TASKS', 'SLURM_LOCALID', 'SLURM_NTASKS_PER_NODE'],
]
const MPI_VARIABLE = /^(OMPI|OPAL|ORTE|PRTE|PMIX?|HYDRA|HYDI|MPIR_CVAR)_|^MPI_LOCAL/

/**
 * Reads the launcher's variables and deletes MPI's own from `env`, so that no other child process mistakes itself for a
 * rank. Returns undefined without a launcher, and for a single rank, which needs no MPI.
 */
export function takeLauncher(env: NodeJS.ProcessEnv): Launcher | undefined {
  const names = RANK_VARIABLES.find(([rank, size]) => env[rank!] && env[size!])
  if (!names) return undefined
  const [rank, size, localRank, localSize] = names.map((name, index) =>
    parseInt(env[name] ?? env[RANK_VARIABLES[2]![index]!] ?? ''),
  )
  const mpiEnv = Object.fromEntries(Object.entries(env).filter(([name]) => MPI_VARIABLE.test(name)))
  for (const name of Object.keys(mpiEnv)) delete env[name]
  if (!(size! > 1)) return undefined
  env.WHETSTONE_GPU ??= String(localRank || 0)
  const descriptor = mpiEnv.PMI_FD ? Number(mpiEnv.PMI_FD) : undefined
  return {
    rank: rank!,
    size: size!,
    localRank: localRank || 0,
    localSize: localSize || 1,
    env: mpiEnv,
    descriptor,
    claims: { recipe: null, data: null },
  }
}

/**
 * Divides `cores` among the ranks on this machine. If the launcher has already bound each rank to its own CPUs, `cores`
 * counts only those and is returned whole.
 */
export function shareOfCores(
  cores: number,
  { localSize }: Launcher,
  allowed = availableParallelism(),
  all = parentCpuCount() ?? cpus().length,
): number {
  return allowed * localSize <= all ? cores : Math.max(1, Math.floor(cores / localSize))
}

/**
 * Warns when the ranks together may use a quarter of the machine's CPUs or less. With one or two ranks, Open MPI binds
 * each to a single core by default.
 */
export function bindingWarning(
  { localSize }: Launcher,
  allowed = availableParallelism(),
  all = cpus().length,
): string | undefined {
  if (4 * allowed * localSize > all) return undefined
  return `The launcher lets each rank use ${allowed} of this machine's ${all} CPUs. Use \`mpirun --bind-to none\`, or \`srun --cpus-per-task\`.`
}
