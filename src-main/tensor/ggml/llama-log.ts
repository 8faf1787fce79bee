/** llama.cpp tells of its progress, and of why something failed, in its log alone. */
import koffi from 'koffi'
import { loadLibraries } from './libraries'

// koffi can give a nameless prototype the name of the struct before it, and then confuses pointers to the two.
const Listener = koffi.pointer(koffi.proto('llama_log_callback', 'void', ['int', 'const char *', 'void *']))
const ERROR = 4

/** Until it is disposed of, each line goes to `hear` and not to standard error. There is one log, so take it one at a time. */
export function borrowLog(hear: (line: string, isError: boolean) => void): Disposable {
  const setLog = loadLibraries('cpu').llama.func('llama_log_set', 'void', [Listener, 'void *'])
  const listener = koffi.register((level: number, line: string) => hear(line, level === ERROR), Listener)
  setLog(listener, null)
  return {
    [Symbol.dispose]() {
      setLog(null, null)
      koffi.unregister(listener)
    },
  }
}
