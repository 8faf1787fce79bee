/** What `mpirun` or `srun` says to the process that it starts. */
import { availableParallelism, cpus } from 'node:os'
import type { Claims } from '../contract/workers/ranks'
import { parentsCpus } from './cores'

export interface Launcher {
  rank: number
  size: number
  /** The same, among the ranks of this machine. */
  localRank: number
  localSize: number
  /** For the one worker that is the rank. */
  env: NodeJS.ProcessEnv
  /** MPICH's connection to its launcher. */
  descriptor: number | undefined
  /** What this rank's command was given. */
  claims: Claims
}

/** The names of rank, size, local rank and local size: in Open MPI, MPICH and Slurm. The first that is set decides. */
const DIALECTS = [
  ['OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_LOCAL_RANK', 'OMPI_COMM_WORLD_LOCAL_SIZE'],
  ['PMI_RANK', 'PMI_SIZE', 'MPI_LOCALRANKID', 'MPI_LOCALNRANKS'],
  ['SLURM_PROCID', 'SLURM_STEP_NUM_TASKS', 'SLURM_LOCALID', 'SLURM_NTASKS_PER_NODE'],
]
const PRIVATE = /^(OMPI|OPAL|ORTE|PRTE|PMIX?|HYDRA|HYDI|MPIR_CVAR)_|^MPI_LOCAL/

/** Takes the launcher's variables out of `env`, so that no other child takes itself for a rank. One rank needs no MPI. */
export function takeLauncher(env: NodeJS.ProcessEnv): Launcher | undefined {
  const names = DIALECTS.find(([rank, size]) => env[rank!] && env[size!])
  if (!names) return undefined
  const [rank, size, localRank, localSize] = names.map((name, index) =>
    parseInt(env[name] ?? env[DIALECTS[2]![index]!] ?? ''),
  )
  const own = Object.fromEntries(Object.entries(env).filter(([name]) => PRIVATE.test(name)))
  for (const name of Object.keys(own)) delete env[name]
  if (!(size! > 1)) return undefined
  env.WHETSTONE_GPU ??= String(localRank || 0)
  const descriptor = own.PMI_FD ? Number(own.PMI_FD) : undefined
  return {
    rank: rank!,
    size: size!,
    localRank: localRank || 0,
    localSize: localSize || 1,
    env: own,
    descriptor,
    claims: { recipe: null, data: null },
  }
}

/** A rank that the launcher has bound to some of its own cores has those to itself. */
export function shareOfCores(
  cores: number,
  { localSize }: Launcher,
  allowed = availableParallelism(),
  all = parentsCpus() ?? cpus().length,
): number {
  return allowed * localSize <= all ? cores : Math.max(1, Math.floor(cores / localSize))
}

/** Open MPI binds each of one or two ranks to a single core, unless told not to. */
export function bindingWarning(
  { localSize }: Launcher,
  allowed = availableParallelism(),
  all = cpus().length,
): string | undefined {
  if (4 * allowed * localSize > all) return undefined
  return `The launcher lets each rank use ${allowed} of this machine's ${all} CPUs. Pass --bind-to none to mpirun, or --cpus-per-task to srun.`
}
