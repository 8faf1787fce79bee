/** TensorFlow.js's core, with the gradient definitions that its entry point for Node leaves out. Both are bundled. */
import '@tensorflow/tfjs-core/dist/register_all_gradients.js'
import { env } from '@tensorflow/tfjs-core/dist/index.js'

export * from '@tensorflow/tfjs-core/dist/index.js'

// Without this, tfjs prints advice to install tfjs-node.
env().set('PROD', true)
