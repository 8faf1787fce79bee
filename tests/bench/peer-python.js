/** The Python in which the peers run. */
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const peerPackages = [
  'trl==1.20.0',
  'peft==0.22.0',
  'transformers==5.27.1',
  'datasets',
  'gguf',
  'pillow',
  'neuraloperator==2.0.0',
]
/** The last release of TRL that has a PPO trainer. */
const TRL_WITH_PPO = '1.12.0'
const cacheFolder = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'whetstone-bench')
const install = (program, ...args) => execFileSync(program, args, { stdio: ['ignore', 2, 2] })

export const peerEnvironment = {
  // By default glibc returns each freed large tensor to the system, and the resulting page faults nearly double the
  // peer's time.
  MALLOC_TRIM_THRESHOLD_: String(2 ** 36),
  MALLOC_MMAP_MAX_: '0',
  TQDM_DISABLE: '1',
  TRANSFORMERS_VERBOSITY: 'error',
  HF_DATASETS_DISABLE_PROGRESS_BARS: '1',
  PYTHONWARNINGS: 'ignore',
}

/**
 * Returns a Python with the peer's packages. Unless WHETSTONE_PEER_PYTHON names one, it is installed once, in the cache
 * folder.
 */
export function peerPython() {
  if (process.env.WHETSTONE_PEER_PYTHON) return process.env.WHETSTONE_PEER_PYTHON
  const prefix = join(cacheFolder, 'peer')
  const python = join(prefix, 'bin', 'python')
  try {
    if (!existsSync(python)) {
      install(
        'micromamba',
        'create',
        '-qy',
        '-p',
        prefix,
        '-c',
        'conda-forge',
        'python=3.12',
        'pytorch-cpu',
        'torchvision',
        'pip',
      )
    }
    install(python, '-m', 'pip', 'install', '-q', ...peerPackages)
  } catch {
    throw new Error(
      `Install micromamba, or set WHETSTONE_PEER_PYTHON to a Python with torch, ${peerPackages.join(', ')}.`,
    )
  }
  return python
}

/** Returns a folder for PYTHONPATH, in which that earlier TRL is installed once, apart from the peer's own. */
export function pythonPathWithPpo() {
  const folder = join(cacheFolder, `trl-${TRL_WITH_PPO}`)
  if (!existsSync(join(folder, 'trl')))
    install(peerPython(), '-m', 'pip', 'install', '-q', '--no-deps', '--target', folder, `trl==${TRL_WITH_PPO}`)
  return folder
}
