/** Captures llama.cpp's log, which is the only place where it reports progress and the reasons for failures. */
import koffi from 'koffi'
import { loadLibraries } from './libraries'

// The prototype must be named. koffi can give an anonymous one the name of the struct declared before it, and then
// confuses pointers to the two.
const Listener = koffi.pointer(koffi.proto('llama_log_callback', 'void', ['int', 'const char *', 'void *']))
/** The values of `ggml_log_level` that matter here. */
const LEVELS: Record<number, Level | undefined> = { 3: 'warning', 4: 'error' }

type Level = 'error' | 'warning' | 'other'

const listeners: ReturnType<typeof koffi.register>[] = []

/**
 * Sends each log line to `onLine` instead of standard error, until the result is disposed of. llama.cpp has a single
 * global log callback, so only the most recent listener receives lines.
 */
export function captureLog(onLine: (line: string, level: Level) => void): Disposable {
  const setLog = loadLibraries('cpu').llama.func('llama_log_set', 'void', [Listener, 'void *'])
  const listener = koffi.register((level: number, line: string) => onLine(line, LEVELS[level] ?? 'other'), Listener)
  listeners.push(listener)
  setLog(listener, null)
  return {
    [Symbol.dispose]() {
      listeners.splice(listeners.indexOf(listener), 1)
      setLog(listeners.at(-1) ?? null, null)
      koffi.unregister(listener)
    },
  }
}

/** A recurrent layer warns of the positions that M-RoPE gives a picture, though it makes no use of them. */
const HARMLESS = 'non-consecutive token position'

/** Prints only warnings and errors. llama.cpp would otherwise log a line for each batch and a page for each adapter. */
export const quietenLog = () =>
  captureLog((line, level) => level !== 'other' && !line.includes(HARMLESS) && process.stderr.write(line))
