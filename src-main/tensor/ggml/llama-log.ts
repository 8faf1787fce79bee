/** llama.cpp tells of its progress, and of why something failed, in its log alone. */
import koffi from 'koffi'
import { loadLibraries } from './libraries'

// koffi can give a nameless prototype the name of the struct before it, and then confuses pointers to the two.
const Listener = koffi.pointer(koffi.proto('llama_log_callback', 'void', ['int', 'const char *', 'void *']))
/** Of `ggml_log_level`. */
const LEVELS: Record<number, Level | undefined> = { 3: 'warning', 4: 'error' }

type Level = 'error' | 'warning' | 'other'

const borrowers: ReturnType<typeof koffi.register>[] = []

/** Until it is disposed of, each line goes to `hear` and not to standard error. There is one log, and the latest borrower has it. */
export function borrowLog(hear: (line: string, level: Level) => void): Disposable {
  const setLog = loadLibraries('cpu').llama.func('llama_log_set', 'void', [Listener, 'void *'])
  const listener = koffi.register((level: number, line: string) => hear(line, LEVELS[level] ?? 'other'), Listener)
  borrowers.push(listener)
  setLog(listener, null)
  return {
    [Symbol.dispose]() {
      borrowers.splice(borrowers.indexOf(listener), 1)
      setLog(borrowers.at(-1) ?? null, null)
      koffi.unregister(listener)
    },
  }
}

/** Keeps warnings and errors alone. The rest is a line for each batch, and a page for each adapter. */
export const quietenLog = () => borrowLog((line, level) => level !== 'other' && process.stderr.write(line))
