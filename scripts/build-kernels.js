/**
 * Compiles the CPU kernels into `out/kernels`, once for each instruction set. Without a C compiler it prints a notice
 * and succeeds.
 */
import { execFile } from 'node:child_process'
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

const script = fileURLToPath(import.meta.url)
const sourceFolder = join(dirname(script), '..', 'src-main', 'tensor', 'backends', 'cpu', 'kernels')
const outFolder = join(dirname(script), '..', 'out', 'kernels')
const extension = process.platform === 'win32' ? '.dll' : process.platform === 'darwin' ? '.dylib' : '.so'

const avx2 = ['-mavx2', '-mfma', '-mf16c']
const avx512 = [...avx2, '-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
/** The compiler flags of each build. `tensor/backends/cpu/library.ts` chooses a build when a run starts. */
/** @type {Record<string, Record<string, string[]>>} */
export const builds = {
  x64: {
    avx2,
    'avx2-vnni': [...avx2, '-mavxvnni', '-DWHETSTONE_VNNI'],
    avx512,
    'avx512-vnni': [...avx512, '-mavx512vnni', '-DWHETSTONE_VNNI'],
    'avx512-bf16': [...avx512, '-mavx512vnni', '-mavx512bf16', '-DWHETSTONE_VNNI', '-DWHETSTONE_BF16'],
    // AMX needs the operating system's consent, which the kernels ask for on Linux alone.
    ...(process.platform === 'linux' && {
      'amx-bf16': [...avx512, '-mavx512bf16', '-mamx-tile', '-mamx-bf16', '-DWHETSTONE_BF16', '-DWHETSTONE_AMX'],
    }),
  },
  arm64: { neon: [] },
}

const run = promisify(execFile)
const sources = (/** @type {RegExp} */ pattern) =>
  readdirSync(sourceFolder)
    .filter((file) => pattern.test(file))
    .map((file) => join(sourceFolder, file))

const isMsvc = (/** @type {string} */ compiler) => /(^|[/\\])cl(\.exe)?$/i.test(compiler)

async function findCompiler() {
  for (const compiler of [process.env.CC ?? 'cc', 'gcc', 'clang', 'cl']) {
    if (await run(compiler, isMsvc(compiler) ? [] : ['--version']).catch(() => null)) return compiler
  }
  return undefined
}

/**
 * Builds the compiler's arguments from GCC-style `flags`. MSVC accepts any intrinsic without a flag, so it needs only
 * the widest vector extension.
 * @param {string} compiler @param {string[]} flags @param {string} out
 */
function argumentsFor(compiler, flags, out, platform = process.platform) {
  const files = sources(/\.c$/)
  if (isMsvc(compiler)) {
    const width = flags.includes('-mavx512f') ? ['/arch:AVX512'] : flags.includes('-mavx2') ? ['/arch:AVX2'] : []
    const defined = flags.filter((flag) => flag.startsWith('-D'))
    return ['/nologo', '/std:c11', '/utf-8', '/O2', '/LD', '/MT', ...width, ...defined, ...files, `/Fe${out}`]
  }
  const posix = platform === 'win32' ? [] : ['-fPIC', '-lm']
  return [
    '-std=gnu11',
    '-O3',
    '-shared',
    '-fvisibility=hidden',
    '-fno-math-errno',
    '-Wall',
    ...flags,
    ...files,
    ...posix,
    '-o',
    out,
  ]
}

/** @param {string} compiler @param {string[]} flags @param {string} out */
export async function compile(compiler, flags, out) {
  // Compile in a temporary folder, since compilers on Windows leave intermediate files in the working directory.
  const cwd = mkdtempSync(join(tmpdir(), 'whetstone-kernels-'))
  const built = join(cwd, `kernels${extension}`)
  try {
    process.stderr.write((await run(compiler, argumentsFor(compiler, flags, built), { cwd })).stderr)
    // A running trainer may have the old library mapped, so replace it by renaming and never write into it.
    copyFileSync(built, `${out}.${process.pid}`)
    renameSync(`${out}.${process.pid}`, out)
  } finally {
    rmSync(cwd, { recursive: true, force: true })
  }
}

export function hasKernels() {
  const names = Object.keys(builds[process.arch] ?? {})
  return names.length === 0 || names.some((name) => existsSync(join(outFolder, name + extension)))
}

export async function buildKernels() {
  const changed = Math.max(...[script, ...sources(/\.[ch]$/)].map((file) => statSync(file).mtimeMs))
  const stale = Object.entries(builds[process.arch] ?? {})
    .map(([name, flags]) => ({ name, flags, out: join(outFolder, name + extension) }))
    .filter(({ out }) => (statSync(out, { throwIfNoEntry: false })?.mtimeMs ?? 0) < changed)
  if (stale.length === 0) return

  const compiler = await findCompiler()
  if (!compiler) {
    console.error('No C compiler was found, so training will take the slower portable path.')
    console.error('For the fast kernels, install GCC, Clang or MSVC, and run `npm run build`.')
    return
  }
  mkdirSync(outFolder, { recursive: true })
  await Promise.all(
    stale.map(({ name, flags, out }) =>
      compile(compiler, flags, out).catch((error) => {
        // An older compiler may lack the newest instruction sets. The other builds are still usable.
        console.error(
          `The ${name} kernels could not be compiled, and will not be used.\n${error.stderr || error.stdout || error}`,
        )
        rmSync(out, { force: true })
      }),
    ),
  )
}

if (process.argv[1] === script) await buildKernels()
