/** The smallest environment: one turn, with the highest reward for a reply of 15 words that was not cut off. */
export default function () {
  return {
    async reset(task) {
      return { messages: task.prompt }
    },
    async step(action, { ended }) {
      const words = action.split(/\s+/).filter(Boolean).length
      return { reward: Math.max(0, 1 - Math.abs(words - 15) / 30) * (ended ? 1 : 0.5), done: true }
    },
  }
}
