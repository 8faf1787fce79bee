/**
 * Runs model-written Python in the sandbox. It uses plain IPC messages and not `serve`, because it has no permission to
 * read the libraries that the worker protocol needs.
 */
import { type PythonJob, startInterpreter } from '../environments/code-review/interpreter'

const interpreter = startInterpreter(process.argv[2]!)
process.on('message', (job: PythonJob) => void interpreter.then((run) => process.send!(run(job))))
process.on('disconnect', () => process.exit())
