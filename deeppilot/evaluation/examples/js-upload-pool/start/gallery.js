const { mapLimit } = require("./pool");

async function publish(files, upload) {
  const urls = await mapLimit(files, 4, (file) => upload(file));
  return files.map((file, index) => ({ name: file.name, url: urls[index] }));
}

module.exports = { publish };
