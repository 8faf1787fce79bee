/** Compiles the CPU kernels into `out/kernels`, once for each instruction set. With no compiler it only says so. */
import { execFile } from 'node:child_process'
import { mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

const script = fileURLToPath(import.meta.url)
const sourceFolder = join(dirname(script), '..', 'src-main', 'tensor', 'kernels')
const outFolder = join(dirname(script), '..', 'out', 'kernels')
const extension = process.platform === 'win32' ? '.dll' : process.platform === 'darwin' ? '.dylib' : '.so'

const avx2 = ['-mavx2', '-mfma', '-mf16c']
const avx512 = [...avx2, '-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
/** `kernels/library.ts` chooses among these when a run starts. */
/** @type {Record<string, Record<string, string[]>>} */
export const builds = {
  x64: {
    avx2,
    'avx2-vnni': [...avx2, '-mavxvnni', '-DWHETSTONE_VNNI'],
    avx512,
    'avx512-vnni': [...avx512, '-mavx512vnni', '-DWHETSTONE_VNNI'],
    'avx512-bf16': [...avx512, '-mavx512bf16', '-DWHETSTONE_BF16'],
  },
  arm64: { neon: [] },
}

const run = promisify(execFile)
const sources = (/** @type {RegExp} */ pattern) =>
  readdirSync(sourceFolder)
    .filter((file) => pattern.test(file))
    .map((file) => join(sourceFolder, file))

export async function findCompiler() {
  for (const compiler of [process.env.CC ?? 'cc', 'gcc', 'clang']) {
    if (await run(compiler, ['--version']).catch(() => null)) return compiler
  }
  return undefined
}

/** @param {string} compiler @param {string[]} flags @param {string} out */
export async function compile(compiler, flags, out) {
  // A running trainer may have the old library mapped, so it is replaced and never overwritten.
  const temporary = `${out}.${process.pid}`
  const common = ['-std=gnu11', '-O3', '-shared', '-fPIC', '-fvisibility=hidden', '-fno-math-errno', '-Wall']
  const { stderr } = await run(compiler, [...common, ...flags, ...sources(/\.c$/), '-lm', '-o', temporary])
  process.stderr.write(stderr)
  renameSync(temporary, out)
}

async function buildAll() {
  const changed = Math.max(...[script, ...sources(/\.[ch]$/)].map((file) => statSync(file).mtimeMs))
  const stale = Object.entries(builds[process.arch] ?? {})
    .map(([name, flags]) => ({ name, flags, out: join(outFolder, name + extension) }))
    .filter(({ out }) => (statSync(out, { throwIfNoEntry: false })?.mtimeMs ?? 0) < changed)
  if (stale.length === 0) return

  const compiler = await findCompiler()
  if (!compiler) {
    console.error('No C compiler was found, so training will take the slower portable path.')
    console.error('For the fast kernels, install GCC or Clang and run `npm run build`.')
    return
  }
  mkdirSync(outFolder, { recursive: true })
  await Promise.all(
    stale.map(({ name, flags, out }) =>
      compile(compiler, flags, out).catch((error) => {
        // An older compiler lacks the newer instructions, and the other builds still serve.
        console.error(`The ${name} kernels could not be compiled, and will not be used.\n${error.stderr ?? error}`)
        rmSync(out, { force: true })
      }),
    ),
  )
}

if (process.argv[1] === script) await buildAll()
