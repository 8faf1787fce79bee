/**
 * A Python interpreter with no I/O. Pyodide is not a sandbox by itself, but WebAssembly can only reach the outside
 * through its imports, and nearly all of those are blocked once Python has started. Its memory is restored from a
 * snapshot after each job, so no job affects another.
 */
import { runInThisContext } from 'node:vm'

export interface PythonJob {
  code: string
  /** Expressions to evaluate once the code has run. Their expected values never enter this process. */
  calls: string[]
}

/** For each call, the `repr` of its value, or `raises` and the exception's name. */
export type PythonResult = { values: string[] } | { error: string }

/** The parts of the Emscripten module that Pyodide's types leave out. */
interface Emscripten {
  HEAPU8: Uint8Array
  stringToNewUTF8(text: string): number
  _PyRun_SimpleString(source: number): number
  _emscripten_stack_get_current(): number
  __emscripten_stack_restore(pointer: number): void
}

const CPU_SECONDS = 2
const RESULT_BYTES = 2 ** 16

/** Files cannot be read after start-up, so a job can import only these preloaded modules. */
const MODULES =
  'bisect, calendar, collections, copy, dataclasses, datetime, decimal, enum, fractions, functools, heapq, itertools, json, math, operator, random, re, statistics, string, textwrap, time, typing, unicodedata'

/**
 * Defines `run`, which executes a job and writes its outcome as JSON into the `result` buffer, and evaluates to that
 * buffer's address. It also removes Pyodide's JavaScript bridge modules, so that importing one raises ImportError and
 * does not end the job at a blocked import.
 */
const HARNESS = `
import ${MODULES}
import builtins, ctypes, gc, io, sys

random.seed(0)
result = bytearray(${RESULT_BYTES})

def run(job, dumps=json.dumps, show=repr):
    def attempt(call):
        try:
            return show(eval(call, names))[:1000]
        except BaseException as error:
            return "raises " + type(error).__name__

    job, names = json.loads(job), {"__name__": "reviewed"}
    sys.stdin, sys.stdout, sys.stderr = io.StringIO(), io.StringIO(), io.StringIO()
    try:
        exec(compile(job["code"], "code.py", "exec"), names)
        outcome = {"values": [attempt(call) for call in job["calls"]]}
    except BaseException as error:
        outcome = {"error": f"{type(error).__name__}: {error}"[:300]}
    written = dumps(outcome).encode()[: len(result) - 1]
    result[: len(written)] = written

# What is left of the way to JavaScript would only end the job, where this gives an ImportError.
sys.meta_path.clear()
for name in [name for name in sys.modules if name.lstrip("_").startswith(("pyodide", "js")) and not name.lstrip("_").startswith("json")]:
    del sys.modules[name]
gc.disable()
ctypes.addressof(ctypes.c_char.from_buffer(result))
`

/** The WebAssembly imports that stay allowed: memory, clocks, randomness, and the trampolines for C-to-C calls. */
const ALLOWED_IMPORTS =
  /^(emscripten_(resize_heap|get_heap_max|get_now|date_now)|clock_(time|res)_get|random_get|_(gmtime|localtime|mktime|tzset)_js|_PyEM_TrampolineCall\w*|_Py_CheckEmscriptenSignals_Helper)$/
/** WASI's `EPERM`. An Emscripten system call returns it negated. */
const NOT_PERMITTED = 63

class Forbidden extends Error {}

/** Starts Pyodide from the module at the URL `entry`, and returns a function that runs one job. */
export async function startInterpreter(entry: string): Promise<(job: PythonJob) => PythonResult> {
  let isLocked = false
  function gate(name: string, original: (...values: unknown[]) => unknown) {
    const gated = (...values: unknown[]) => {
      if (!isLocked) return original(...values)
      if (name.startsWith('__syscall_')) return -NOT_PERMITTED
      if (name.startsWith('fd_')) return NOT_PERMITTED
      throw new Forbidden(name)
    }
    return Object.assign(gated, original)
  }

  const { WebAssembly: engine } = globalThis as unknown as {
    WebAssembly: Record<'instantiate', (binary: unknown, imports?: object) => unknown>
  }
  const instantiate = engine.instantiate
  let gates = 0
  engine.instantiate = (binary, imports = {}) => {
    for (const functions of new Set(Object.values(imports) as Record<string, unknown>[])) {
      for (const [name, value] of Object.entries(functions)) {
        if (typeof value !== 'function' || ALLOWED_IMPORTS.test(name)) continue
        functions[name] = gate(name, value as () => unknown)
        gates++
      }
    }
    return instantiate(binary, imports)
  }
  // Node's permission model disables `process.binding`, which Emscripten still uses to read the fs constants.
  const { constants } = await import('node:fs')
  Object.assign(process, { binding: () => ({ fs: constants }) })

  const { loadPyodide } = (await import(entry)) as typeof import('pyodide')
  const pyodide = await loadPyodide({ jsglobals: Object.create(null) as object, env: { PYTHONHASHSEED: '0' } })
  if (gates === 0) throw new Error('This Pyodide starts in a way that cannot be confined.')
  const resultAddress = pyodide.runPython(HARNESS) as number
  const python = (pyodide as unknown as { _module: Emscripten })._module
  const [memory, stack] = [python.HEAPU8.slice(), python._emscripten_stack_get_current()]
  isLocked = true

  function run(job: PythonJob): PythonResult {
    python.HEAPU8.set(memory)
    python.__emscripten_stack_restore(stack)
    // A JSON string literal is also a valid Python string literal.
    const source = python.stringToNewUTF8(`run(${JSON.stringify(JSON.stringify(job))})`)
    const before = process.cpuUsage()
    try {
      Object.assign(globalThis, { runJob: () => python._PyRun_SimpleString(source) })
      runInThisContext('runJob()', { timeout: 1000 * CPU_SECONDS })
      const written = Buffer.from(python.HEAPU8.subarray(resultAddress, resultAddress + RESULT_BYTES))
      return JSON.parse(written.subarray(0, written.indexOf(0)).toString()) as PythonResult
    } catch (error) {
      if (error instanceof Forbidden) return { error: `It reached outside the sandbox (${error.message}).` }
      if ((error as { code?: string }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT')
        return { error: 'It crashed the interpreter.' }
      // Python can only busy-wait here, so a job that timed out with little CPU time was starved by other processes,
      // and is run again.
      const { user, system } = process.cpuUsage(before)
      return (user + system) / 1e6 < CPU_SECONDS / 4
        ? run(job)
        : { error: `It ran for more than ${CPU_SECONDS} seconds.` }
    }
  }
  return run
}
