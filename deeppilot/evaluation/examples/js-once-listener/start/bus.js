class Bus {
  #listeners = new Map();

  on(name, listener) {
    if (!this.#listeners.has(name)) this.#listeners.set(name, []);
    this.#listeners.get(name).push(listener);
  }

  once(name, listener) {
    const wrapper = (...values) => {
      listener(...values);
      this.off(name, wrapper);
    };
    this.on(name, wrapper);
  }

  off(name, listener) {
    const listeners = this.#listeners.get(name) ?? [];
    listeners.splice(listeners.indexOf(listener), 1);
  }

  emit(name, ...values) {
    for (const listener of this.#listeners.get(name) ?? []) listener(...values);
  }
}

module.exports = { Bus };
