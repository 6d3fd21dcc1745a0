function openRoom(bus, view) {
  const welcome = () => view.showBanner();
  const count = () => view.unread++;
  bus.once("message", welcome);
  bus.on("message", count);
  return {
    close() {
      bus.off("message", count);
      bus.off("message", welcome);
    },
  };
}

module.exports = { openRoom };
