import support = require("../support");

export = support.lacking(
  "test",
  "after afterAll afterEach assert before beforeAll beforeEach describe expect getTestContext it jest mock only run setSystemTime " +
    "aroundAll aroundEach expectTypeOf onTestFinished setDefaultTimeout skip snapshot spyOn suite test todo vi xdescribe xit xtest",
);
